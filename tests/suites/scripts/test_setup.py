"""Environments, and steps that happen once."""

import pytest

from tools.build import environments
from tools.build.stamps import once


def test_an_environment_is_installed_again_only_when_its_packages_change(tmp_path, monkeypatch):
    installer = tmp_path / "micromamba"
    # Its last three arguments are FILE --prefix FOLDER.
    installer.write_text(
        '#!/bin/sh\nshift $(($# - 3))\nmkdir -p "$3"\ntail -n 1 "$1" >>"$(dirname "$0")/log"\n'
    )
    installer.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(environments, "ROOT", tmp_path)
    monkeypatch.setattr(environments, "DEPS", tmp_path / ".deps")
    for line in ("- cmake", "- cmake  # Why.", "- ninja"):
        (tmp_path / "environment.yml").write_text(f"dependencies:\n{line}\n")
        assert environments.environment("build") == tmp_path / ".deps" / "envs" / "build"
    assert (tmp_path / "log").read_text() == "- cmake\n- ninja\n"


def test_a_step_runs_again_only_for_a_new_recipe(tmp_path):
    made = []
    for recipe in ("a", "a", "b", "b"):
        once(tmp_path, recipe, lambda recipe=recipe: made.append(recipe))
    assert made == ["a", "b"]


def test_an_interrupted_step_counts_as_not_done(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    made = []
    once(tmp_path, "a", lambda: made.append("a"))
    with pytest.raises(KeyboardInterrupt):
        once(tmp_path, "b", interrupt)
    once(tmp_path, "a", lambda: made.append("a"))
    assert made == ["a", "a"]
