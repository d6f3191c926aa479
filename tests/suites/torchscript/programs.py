"""Random methods over the grammar of docs/script.md.

All that can steer a program is computed exactly: tensors hold small whole numbers, and floats are
multiples of 1/4. Functions that round only ever reach `soft`.
"""

import random
import re

HELPERS = """
def reset(self, x: Tensor) -> None:
    self.total = 0
    self.state.copy_(x)

def mixed(self, x: Tensor, scale: int = 2, shift: Optional[float] = None) -> Tensor:
    if shift is not None:
        return x * scale + round(shift)
    return x * scale

def halves(self, x: Tensor) -> Tuple[Tensor, Tensor]:
    return x[:2], x[2:]

def bump(self, row: Tensor, counts: List[int], by: int = 1) -> int:
    row += by % 3
    counts.append(by)
    return len(counts)
"""

START = """self.reset(b)
z = b.clone()
v = z[1]
soft = torch.zeros([4, 4])
m, p, s = 3, n > 0, "ab"
xs: List[int] = [n, 2, -5]
ts = [a, z]
d: Dict[str, int] = {"k": n, "j": 1}
pair = (n, f)
maybe: Optional[int] = None"""
RETURN = (
    "return a, b, z, v, soft, n, m, f, p, s, xs, ts, d, pair, maybe, self.total, self.state * 1"
)

# For each kind: forms that end the recursion, and forms that go deeper. <kind> is a hole.
# An `M` is 4 by 4 and a `V` has 4 elements; those that start with `new` share no memory.
GRAMMAR = {
    "digit": (["0", "1", "2", "3"], []),
    "key": (['"k"', '"j"', '"new"', "'a b'"], []),
    "compare": (["<", "<=", ">", ">=", "==", "!="], []),
    "dim": (["0", "1", "-1"], []),
    "index": (["0", "1", "3", "-1", "-2"], ["<int> % 4"]),
    "slice": (["1:", ":2", "::2", "1:3", "-3:-1", ":", "1::2", "3:1", "2:9"], ["<int> % 3:"]),
    "int": (
        ["n", "m", "7", "-3", "2", "len(xs)", "self.total", "pair[0]", "len(s)", "d['k']", "xs[0]"],
        [
            "(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>) % 97", "<int> // 3",
            "<int> // -2", "(<int> % -5)", "-(<int> + 1)", "abs(<int>)", "min(<int>, <int>)",
            "max(xs)", "sum(xs)", "(<int> if <bool> else <int>)", "int(<float>)", "int(<V>.sum())",
            "(<int> & 12 | 1)", "(<int> ^ 5)", "(<int> << 1)", "(<int> >> 1)",
            "xs[<int> % len(xs)]", "xs[-1]", "d.get(<key>, <int>)", "<M>[<slice>].size(0)",
            "<M>.dim()", "int(<V>.argmax())", "int(<M>[<index>, <index>].item())",
            "math.floor(<float>)", "xs.count(2)", "len(xs[<slice>])",
            "(maybe if maybe is not None else <int>)", "<M>[<mask>].numel()", "(2 + <int> * 3 - 1)",
        ],
    ),
    "float": (
        ["f", "0.5", "-1.25", "2.0", "pair[1]"],
        [
            "(<float> + <float>)", "(<float> - <int>)", "(<int> / 4)", "(<float> * 3)",
            "(<float> % 2.5)", "(<float> // 2)", "float(<int>)", "float(<M>.max())", "abs(<float>)",
            "max(<float>, <float>)", "(<digit> ** 2)", "(<float> if <bool> else <float>)",
        ],
    ),
    "bool": (
        ["p", "n > m", "m % 2 == 0", "f < 1", "<key> in d"],
        [
            "<int> <compare> <int>", "<float> <compare> <float>", "(<bool> and <bool>)",
            "(<bool> or <bool>)", "(not <bool>)", "<int> in xs", "<key> not in d", "s == <str>",
            "bool(<V>.sum() > 0)", "bool((<mask>).any())", "torch.equal(<V>, <V>)", "xs == <ints>",
        ],
    ),
    "str": (
        ["s", '"x"', "'y z'"],
        ['(<str> + "q")', "str(<int>)", '"{}-{}".format(<int>, s[:3])', "s.upper()"],
    ),
    "ints": (
        ["[1, n, m]", "xs[::-1]", "xs[:3]"],
        [
            "[<int>, <int>]", "[i * 2 - <int> for i in range(3)]", "sorted(xs)",
            "(xs[:2] + <ints>)", "[<int>] * 2",
        ],
    ),
    "mask": (["a > 0", "z < b"], ["<M> <compare> <M>", "(<M> > 1) & (<M> < 5)", "~(<M> == <int>)"]),
    "view": (
        ["a", "b", "z", "self.state", "ts[0]", "ts[-1]"],
        ["<view>.t()", "<view>[:]", "<view>.permute(1, 0)", "<view>[None][0]"],
    ),
    "row": (
        ["v", "a[0]"],
        [
            "<view>[<index>]", "<view>[:, <index>]", "<view>[..., <index>]", "z.view(16)[2:14:3]",
            "<view>.unbind(1)[<digit>]",
        ],
    ),
    "part": (
        ["v[1:]", "b"],
        [
            "<view>", "<row>", "<view>[<slice>, <slice>]", "<row>[<slice>]", "z.reshape(2, 8)[1]",
            "self.halves(<view>)[1]", "<view>.chunk(2, <dim>)[0]", "<view>.narrow(1, 1, 2)",
            "z.t().reshape(16)", "<view>.unsqueeze(0).transpose(0, 2)[<index>]",
        ],
    ),
    "M": (
        ["a", "b", "z", "self.weight", "torch.eye(4)"],
        [
            "<view>", "(<M> + <M>)", "(<M> - <V>)", "(<M> * <digit>)", "(<int> % 9 - <M>)",
            "(-<M>)", "(<M>.clamp(-9, 9) * <M>.clamp(-9, 9))",
            "(<M>.clamp(-9, 9) @ <M>.clamp(-9, 9))", "torch.relu(<M>)", "<M>.abs()",
            "torch.where(<mask>, <M>, <M>)", "torch.maximum(<M>, <M>)",
            "torch.cat([<M>[:1], <M>[1:]], 0)", "torch.stack([<V>, <V>, v, v], dim=<dim>)",
            "<M>.flip([<dim>])", "<M>.reshape(2, 8).t().reshape(4, 4)",
            "<M>.masked_fill(<mask>, 2.0)", "(<mask>).float()", "<M>.cumsum(<dim>)",
            "torch.tril(<M>)", "<M>[[2, 0, 0, 3]]", "self.child(<M>.clamp(-9, 9))",
            "self.mixed(<M>)", "self.mixed(<M>, shift=<float>)", "<V>.unsqueeze(1).expand(4, 4)",
            "torch.div(<M>, 2, rounding_mode='floor')", "<M>.long().float()",
            "torch.sort(<M>, <dim>)[0]", "torch.full([4, 4], float(<int> % 9))",
        ],
    ),
    "V": (
        ["v", "torch.arange(4.0)"],
        [
            "<row>", "<M>.sum(<dim>)", "(<V> + <V>)", "torch.max(<M>, <dim>)[0]",
            "torch.tensor([1.0, -2.0, 0.0, float(<int> % 5)])", "<M>[[0, 1, 2, 3], [3, 1, 0, 1]]",
        ],
    ),
    "newM": (["(<M> % 17 - 8)"], []),
    "newV": (["(<V> % 11 - 5)"], []),
    "number": (["1", "-2.0", "<int> % 7"], []),
}  # fmt: skip

STATEMENTS = [
    "n = <int> % 50", "m = <int> % 23 - 9", "m += <int> % 5", "n -= 2", "n, m = m, <int> % 31",
    "f = <float> % 16", "f *= -1", "p = <bool>", "s = <str>[:6]", "pair = (<int> % 9, <float> % 4)",
    "m, f = pair", "maybe = <int> % 9 if <bool> else None", "self.total += <int> % 4",
    "xs.append(<int> % 20)", "xs[<int> % len(xs)] = <int> % 20", "xs = [i % 20 for i in <ints>]",
    "xs[0] += 1", "xs.reverse()", "xs.insert(1, m)", "m = xs.pop() if len(xs) > 2 else 0",
    "d[<key>] = <int> % 20", "d['j'] += 1", "ts.append(<view>)", "ts[0] = <newM>", "a = <newM>",
    "b = <newM>", "a = <view>", "a, b = b, a", "v = <row>", "v = <newV>", "a += <newM>",
    "b -= <newV>", "v += <number>", "<part>.add_(<number>)", "<part>.neg_()",
    "<part>.mul_(2).clamp_(-20, 20)", "<part>.zero_()", "<part>.fill_(<number>)", "<part>.relu_()",
    "<row>.copy_(<newV>)", "<view>.masked_fill_(<mask>, <number>)", "<view>.sub_(<newM>, alpha=2)",
    "<view>[<index>] = <newV>", "<view>[:, <index>] = <newV>",
    "<view>[<index>, <index>] = <number>", "<view>[<slice>, <slice>] = <number>",
    "<view>[1:3] = <newM>[:2]", "<view>[<mask>] = <number>", "<view>[[0, 2]] = <newV>",
    "<view>[torch.tensor([3, 1]), 1:3] = <number>", "<row>[<slice>] = <number>",
    "<view>[<index>] += <newV>", "<view>[<slice>, <index>] -= 1",
    "m = self.bump(<row>, xs, by=<int> % 9)", "soft = soft + torch.tanh(<newM>)",
    "soft[<index>] = torch.softmax(<newV>, 0)",
    "soft += torch.sigmoid(<newM> / 3).mean(<dim>) * <float> / 50", "assert n < 1000, 'too large'",
]  # fmt: skip

# What gets the items, and what they come from. Each loop has targets of its own, since PyTorch 2.10
# can lose the value of a target that is also a variable outside.
LOOPS = [
    ("m", "range(<int> % 4)"), ("m", "range(5, <digit>, -2)"), ("m", "xs[:3]"),
    ("m, n", "enumerate(xs[:2])"), ("n, m", "zip(xs[:3], [4, 5])"), ("s", "d.keys()"),
    ("s, m", "d.items()"), ("a", "ts[:2]"), ("v", "<view>[:2]"),
]  # fmt: skip


class Writer:
    def __init__(self, seed):
        self.draws = random.Random(seed)
        self.counters = 0

    def filled(self, form, depth=2):
        def fill(hole):
            last, deeper = GRAMMAR[hole[1]]
            goes_on = deeper and depth > 0 and self.draws.random() < 0.75
            return self.filled(self.draws.choice(deeper if goes_on else last), depth - bool(deeper))

        return re.sub(r"<(\w+)>", fill, form)

    def block(self, count, depth, is_in_loop):
        return [f"    {line}" for _ in range(count) for line in self.statement(depth, is_in_loop)]

    def statement(self, depth, is_in_loop):
        def inner(loops=is_in_loop):
            return self.block(self.draws.randint(1, 3), depth - 1, loops)

        draw = self.draws.random()
        condition = self.filled("if <bool>:")
        if is_in_loop and draw > 0.85:
            return [condition, "    " + self.draws.choice(["break", "continue"])]
        if depth < 2 and draw < 0.02:
            return [condition, "    " + RETURN]
        if depth == 0 or draw > 0.3:
            return [self.filled(self.draws.choice(STATEMENTS))]
        if draw < 0.08:
            return [condition, *inner()]
        if draw < 0.14:
            return [condition, *inner(), self.filled("elif <bool>:"), *inner(), "else:", *inner()]
        self.counters += 1
        if draw < 0.25:
            variables, items = self.draws.choice(LOOPS)
            targets = re.sub(r"\w", rf"\g<0>_{self.counters}", variables)
            head = self.filled(f"for {targets} in {items}:")
            return [head, f"    {variables} = {targets}", *inner(True)]
        name = f"count{self.counters}"
        head = self.filled(f"while {name} < 2 or ({name} < 4 and <bool>):")
        return [f"{name} = 0", head, f"    {name} += 1", *inner(True)]


def program(seed):
    """The method `program<seed>`."""
    lines = [
        f"def program{seed}(self, a: Tensor, b: Tensor, n: int, f: float = 0.75):",
        *(f"    {line}" for line in START.splitlines()),
        *Writer(seed).block(8, 2, False),
        f"    {RETURN}",
    ]
    return "\n".join(lines) + "\n"
