"""Damaged UAI, evidence and BIF files: each gives a graph that solves, or an error that names the file.

For a longer run, set PGMTRACK_FUZZ to the number of files of each kind.
"""

import contextlib
import gzip
import os
import random
import re
import warnings

import numpy as np
import pytest

import pgmtrack as pg

ROUNDS = int(os.environ.get("PGMTRACK_FUZZ", 1000))
SAMPLES = {
    "model.uai": "MARKOV # three\n3\n2 2 3\n4\n1 0\n2 0 1\n2 1 2\n0\n2 0.4 6e-1\n4 1 0 .5 2\n6 1 2 3 4 5 1e-400\n1 7\n",
    "bayes.uai": "BAYES\n3\n2 1 2\n3\n1 0\n1 1\n3 0 1 2\n2 0.3 0.7\n1 1\n4 0.1 0.9 0.6 0.4\n",
    "model.uai.evid": "1\n2 0 1 2 2\n",
    "lawn.bif": """network "lawn" { property a = "b; {"; }
variable Rain { type discrete [ 2 ] { yes, no }; property p = (1, 2); } // a comment
variable Hose { type discrete[3] { off, <5, very high }; }
variable Wet { type discrete [ 2 ] { yes, no }; } /* another */
probability ( Wet | Rain, Hose ) { (no, <5) 0.5, 0.5; (no, very high) 1e-05, 0.99999; default 1.0, 0.0; }
probability ( Rain ) { table 0.2, 0.8; }
probability ( "Hose" "Rain" ) { table 0.9 0.5 0.1 0.3 0.0 0.2; }
""",
}
NUMBERS = "0 1 2 3 -1 -0 1.5 65 1e3 1e308 1e999 1e-999 1e+ e5 nan inf -inf nan(1) 0x1p3 1_0 1,5 ٣ 4294967296"
MARKS = [*'{}()[];,|"#.e-\n\r\0\x1c\xa0İ', "/*", "//", "table"]
WORDS = [*NUMBERS.split(), *MARKS, "9" * 30, "1e" + "9" * 400, "1e-" + "9" * 400]


def damaged(text, rng):
    pieces = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        at, other = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        short = slice(at, at + rng.randint(1, 12))
        match rng.randrange(6):
            case 0 | 1:
                pieces[at] = rng.choice(WORDS)
            case 2:
                pieces[at] += rng.choice(WORDS)
            case 3:
                pieces[at], pieces[other] = pieces[other], pieces[at]
            case 4:
                pieces[short] = pieces[short] * rng.choice([2, 70])
            case 5:
                pieces[rng.choice([short, slice(at, None)])] = [""]
    return "".join(pieces).encode()


def check(path, **options):
    """Whether the file was read."""
    try:
        graph = pg.read_graph(path, **options)
    except pg.InputError as error:
        assert str(options.get("evidence", path)) in str(error) and len(str(error)) < 1000
        return False
    if graph.variables.sizes.sum() < 10_000:
        with contextlib.suppress(pg.InfeasibleError):
            assert pg.solve(graph).optimal and np.isfinite(pg.log_z(graph))
    return True


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_a_graph_or_a_message(tmp_path, name):
    rng, path, model = random.Random(name), tmp_path / name, tmp_path / "whole.uai"
    model.write_text(SAMPLES["model.uai"])
    path.write_text(SAMPLES[name])
    assert name.endswith(".evid") or check(path)
    read = 0
    for _ in range(ROUNDS):
        path.write_bytes(damaged(SAMPLES[name], rng))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.filterwarnings("ignore", ".* is empty")
            read += check(model, evidence=path) if name.endswith(".evid") else check(path)
    assert 0 < read < ROUNDS


def test_a_table_may_have_as_many_variables_as_the_limit_says(tmp_path):
    def wide(count):
        scope = " ".join(map(str, range(count)))
        (tmp_path / "wide.uai").write_text(f"BAYES {count} {'1 ' * (count - 1)} 2 1 {count} {scope} 2 0.25 0.75")
        return tmp_path / "wide.uai"

    assert pg.marginals(pg.read_graph(wide(60)))[59] == pytest.approx([0.25, 0.75])
    assert not check(wide(61))


def test_a_gzipped_file_with_any_byte_changed_or_cut_there_gives_a_graph_or_a_message(tmp_path):
    whole, path = gzip.compress(SAMPLES["model.uai"].encode(), mtime=0), tmp_path / "model.uai.gz"
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        check(path)
        path.write_bytes(whole[:at])
        assert not check(path)
