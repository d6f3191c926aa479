from reference import PAGE, functions, page

# These take a class, a subgraph or a file, and are called in other ways.
UNTYPED = {"_cvimdecode", "_cvimread", "Custom", "_foreach", "_while_loop", "_cond"}


def test_the_page_is_current():
    is_current = PAGE.read_text() == page()
    assert is_current, "run python3 tests/operators/reference.py"


def test_every_operator_is_a_cpp_function(emmex):
    assert {own for own, *_ in emmex["listing"].values()} - UNTYPED == set(functions()) - UNTYPED
