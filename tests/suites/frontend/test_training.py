"""From the same weights, networks follow stock's loss on Fashion-MNIST."""

import json

import pytest

from tests.suites.frontend.training import SCRIPT, STYLES, arguments_for, assert_follows


@pytest.mark.parametrize("style", STYLES)
def test_the_loss_follows_stocks(both, style):
    printed = both.script(SCRIPT.read_text(), *arguments_for(style))
    assert_follows(json.loads(printed.emmex), json.loads(printed.stock))
