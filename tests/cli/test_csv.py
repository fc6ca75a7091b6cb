"""The table of text, against pandas'."""

import gzip

import numpy as np
import pandas as pd
import pytest

from cellconform._spreadsheets import as_text
from cellconform.cli._csv import write_table


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz"])
@pytest.mark.parametrize("n_rows", [0, 1, 100])
def test_the_table_is_as_pandas_writes_it(tmp_path, monkeypatch, name, n_rows):
    monkeypatch.setattr("cellconform.cli._csv.ROWS_AT_ONCE", 30)
    rng = np.random.default_rng(0)
    texts = rng.choice(np.array(["T", "a, b", 'a "b"', "a\nb", "=1,2", "-1", " Müller ", "", None]), 100)
    numbers = rng.choice([0, 1, 0.1, 1 / 3, 1e-5, 1e-30, 1e20, -2.5, np.inf, np.nan], 100)
    columns = {"text": texts, "=kind, quoted": pd.Categorical(texts), "wide": numbers, "narrow": numbers.astype("f")}
    columns |= {"whole": np.arange(100, dtype=np.int8) - 3, "flag": numbers > 0.2}
    table = pd.DataFrame(columns, index=[f"{text}{number}" for number, text in enumerate(texts)])[:n_rows]
    write_table(table.index, dict(table.items()), tmp_path / name)

    guarded = {name: table[name].map(as_text) for name in list(table)[:2]}
    expected = table.assign(**guarded).rename(index=as_text, columns=as_text).to_csv(index_label="cell")
    written = (tmp_path / name).read_bytes()
    assert (gzip.decompress(written) if name.endswith(".gz") else written).decode() == expected
