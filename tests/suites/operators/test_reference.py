import re

from reference import PAGE, commented_headers, functions, operators, page

# These take a class, a subgraph or a file, and are called in other ways.
UNTYPED = {"_cvimdecode", "_cvimread", "Custom", "_foreach", "_while_loop", "_cond"}
UNTYPED |= {"_npx_foreach", "_gradient"}
# Quantization and partitioning put these into graphs.
MADE_BY_REWRITING = r".*quantize.*|.*intgemm.*|_contrib_calibrate_entropy|_sg_.*|_CachedOp.*"


def test_the_page_is_current():
    is_current = PAGE.read_text() == page()
    assert is_current, "run python3 tests/suites/operators/reference.py"


def test_the_comments_in_the_headers_are_current():
    stale = [file.name for file, text in commented_headers().items() if file.read_text() != text]
    assert stale == [], "run python3 tests/suites/operators/reference.py"


def test_every_operator_is_a_cpp_function():
    names = {own for (own, *_), _ in operators() if not re.fullmatch(MADE_BY_REWRITING, own)}
    assert names - UNTYPED == set(functions()) - UNTYPED
