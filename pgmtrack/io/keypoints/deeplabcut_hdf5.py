"""DeepLabCut's HDF5, which is a pandas table in the "table" or the "fixed" layout.

`pandas.read_hdf` unpickles, and so would run a file's code. This reads the arrays with h5py, and the pickled column
names with an unpickler that knows no class.
"""

import warnings
from pathlib import Path

import h5py
import numpy as np

from pgmtrack.atomic import atomic
from pgmtrack.data.keypoints import Keypoints, check_size
from pgmtrack.errors import InputError
from pgmtrack.io.keypoints.deeplabcut_pickles import unpickled
from pgmtrack.io.keypoints.deeplabcut_table import Rows, Table, from_keypoints, to_keypoints
from pgmtrack.io.keypoints.hdf5_file import in_memory, loaded

TABLE_COLUMNS = 1000  # the table layout keeps all their names in one attribute of at most 64 kB

Columns = list[tuple[str, ...]]
Parts = tuple[list[str], Columns, Rows, list[tuple[Columns, np.ndarray]]]  # levels, columns, rows, blocks


def recognises(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return bool(_keys(file))


def read(path: Path) -> tuple[Keypoints, Table]:
    with h5py.File(path) as file:
        key, *others = _keys(file)
        if others:
            raise InputError(f"It holds several tables ({', '.join([key, *others])}). Save the one you mean by itself.")
        levels, columns, rows, blocks = _read_table(file[key]) if "table" in file[key] else _read_fixed(file[key])
    places = {column: place for place, column in enumerate(columns)}
    check_size(len(rows) * len(columns) // 3)
    values = np.full((len(rows), len(columns)), np.nan)
    booleans = sorted(places[name] for names, block in blocks if block.dtype == bool for name in names)
    while blocks:  # each is let go at once
        values[:, [places[name] for name in blocks[-1][0]]] = blocks[-1][1]
        blocks.pop()
    table = Table(tuple(levels), columns, rows, values, key, booleans=booleans)
    return to_keypoints(table), table


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    import pandas as pd

    table = from_keypoints(keypoints, contents, "deeplabcut-hdf5")
    rows = table.rows if isinstance(table.rows, np.ndarray) else [r[0] if len(r) == 1 else r for r in table.rows]
    columns = pd.MultiIndex.from_tuples(table.columns, names=table.levels)
    frame = pd.DataFrame(table.values, pd.Index(rows), columns, copy=False)
    for place in table.booleans:
        frame[table.columns[place]] = table.values[:, place] == 1
    as_table = frame.index.nlevels == 1 and len(columns) <= TABLE_COLUMNS and len(rows) > 0
    name, options = in_memory()  # on a full disk, PyTables only logs that it could not write
    with pd.HDFStore(name, "w", **options) as store, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="tables")  # that the names are pickled, as this format requires
        store.put(table.key, frame, format="table" if as_table else "fixed", track_times=False)
        image = store.root._v_file.get_file_image()
    with atomic(path) as temporary:
        temporary.write_bytes(image)


def _keys(file: h5py.File) -> list[str]:
    return [key for key in file if "pandas_type" in file[key].attrs]


def _read_table(group: h5py.Group) -> Parts:
    records, attributes = loaded(group["table"]), group["table"].attrs
    columns = unpickled(group.attrs["non_index_axes"])[0][1]
    blocks = [(unpickled(attributes[f"{name}_kind"]), records[name]) for name in unpickled(group.attrs["values_cols"])]
    return unpickled(group.attrs["info"])[1]["names"], columns, _rows(records["index"]), blocks


def _read_fixed(group: h5py.Group) -> Parts:
    levels = [group[f"axis0_level{level}"].attrs["name"].decode() for level in range(group.attrs["axis0_nlevels"])]
    rows = _rows(loaded(group["axis1"])) if "axis1" in group else _tuples(group, "axis1")
    blocks = []
    for block in range(group.attrs["nblocks"]):
        values = group[f"block{block}_values"]
        if values.dtype.kind not in "fiub":
            raise InputError("Its cells are pickled Python objects, which could run code. Use its CSV instead.")
        blocks.append((_tuples(group, f"block{block}_items"), loaded(values)))
    return levels, _tuples(group, "axis0"), rows, blocks


def _tuples(group: h5py.Group, axis: str) -> Columns:
    """The entries of a MultiIndex, which is stored as each level's names and codes."""
    levels = []
    for level in range(group.attrs[f"{axis}_nlevels"]):
        stored = loaded(group[f"{axis}_level{level}"])
        names = [name.decode() if isinstance(name, bytes) else str(name) for name in stored]
        levels.append([names[code] for code in loaded(group[f"{axis}_label{level}"])])
    return list(zip(*levels, strict=True))


def _rows(index: np.ndarray) -> Rows:
    return [(label.decode(),) for label in index.tolist()] if index.dtype.kind in "SO" else index.astype(np.int64)
