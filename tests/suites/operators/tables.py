"""Every case, several times, under a name that also seeds it."""

from collections import Counter

import table_elementwise
import table_linalg
import table_neural
import table_random
import table_second
import table_tensor
import table_updates
import table_vision

REPEATS = 3
# The first repeat runs again at other sizes: the second makes symbols, and the third uses them.
RESIZES = 3
TABLES = (
    table_elementwise,
    table_tensor,
    table_linalg,
    table_neural,
    table_vision,
    table_random,
    table_updates,
)


def named_runs(tables, prefix="", resizes=0):
    counts = Counter()
    for table in tables:
        for case in table.CASES:
            counts[case.operator] += 1
            for repeat in range(REPEATS):
                yield f"{prefix}{case.operator}-{counts[case.operator]}-{repeat}", case
            for size in range(resizes if case.inputs else 0):
                yield f"{prefix}{case.operator}-{counts[case.operator]}-0@{size}", case


RUNS = dict(named_runs(TABLES))
RESIZED_RUNS = dict(named_runs(TABLES, resizes=RESIZES))
RUNS_2 = dict(named_runs([table_second], "2.0-"))
