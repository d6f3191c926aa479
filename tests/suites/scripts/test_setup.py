"""Environment files, and steps that happen once."""

import pytest

from tools.build.environments import Packages, read_packages
from tools.build.process import RunError
from tools.build.stamps import once


def test_an_environment_file_gives_both_kinds_of_package(tmp_path):
    file = tmp_path / "environment.yml"
    file.write_text(
        "channels:\n  - conda-forge\n"
        "dependencies:\n  - python=3.*  # Why.\n\n  - pip:\n      - numpy==2.*\n"
    )
    assert read_packages(file) == Packages(conda=["python=3.*"], pip=["numpy==2.*"])


def test_a_line_that_is_not_understood_is_named(tmp_path):
    file = tmp_path / "environment.yml"
    file.write_text("dependencies:\n  - cmake\n    - ninja\n")
    with pytest.raises(RunError, match=r"environment\.yml:3"):
        read_packages(file)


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
