from contextlib import closing

import pytest
from jobs import Job


@pytest.fixture
def job(tmp_path):
    with closing(Job(tmp_path)) as started:
        yield started
