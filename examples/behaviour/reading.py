"""Trials from a CSV file."""

import csv

import numpy as np
import pandas as pd

SUBJECT_COLUMNS = ["subject", "monkey"]
MISSING = ["", "na", "n/a", "#n/a", "nan", "none", "null"]
LONGEST_MEDIAN = 20  # seconds; response times above this are taken to be milliseconds


def read_trials(
    path, *, rt="rt", coherence="coh", correct="correct", subject=None, milliseconds=False
):
    """A frame of subject, rt, coherence and correct, from the columns with these names.

    A trial without a response has NaN for rt. ``subject=""`` takes all trials as one subject's.
    """
    table = _read_table(path)
    if subject is None:
        subject = next((name for name in SUBJECT_COLUMNS if name in table), SUBJECT_COLUMNS[0])
    names = {"rt": rt, "coherence": coherence, "correct": correct}
    names |= {"subject": subject} if subject else {}
    columns = _pick_columns(table, names)

    times = _numbers(columns["rt"], "a response time, or nothing", lambda x: x >= 0, blanks=True)
    strengths = _numbers(columns["coherence"], "a number", np.isfinite)
    outcomes = _numbers(
        columns["correct"].str.lower().replace({"true": "1", "false": "0"}),
        "1 or 0, or TRUE or FALSE",
        lambda x: x.isin([0, 1]),
        blanks=times.isna(),
    )
    if subject:
        _refuse(columns["subject"], columns["subject"] == "", "the subject's name")
    trials = pd.DataFrame(
        {
            "subject": columns.get("subject", "all"),
            "rt": times / 1000 if milliseconds else times,
            # The direction of motion is already in `correct`.
            "coherence": strengths.abs(),
            "correct": outcomes == 1,
        }
    )
    _check_unit(trials, milliseconds)
    return trials


def _read_table(path):
    """The cells as trimmed text, under lower-case names, without empty rows."""
    try:
        cells = pd.read_csv(
            path,
            sep=None,
            engine="python",
            encoding="utf-8-sig",
            header=None,
            dtype=str,
            keep_default_na=False,
            skipinitialspace=True,
        )
    except (ValueError, csv.Error) as error:
        raise ValueError(
            f"cannot read {path} ({error}); save it as CSV in UTF-8, with the column names in the "
            "first line and one trial in each line below"
        ) from None
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    cells = cells[(cells != "").any(axis=1)].reset_index(drop=True)
    if len(cells) < 2:
        raise ValueError(f"{path} has no trials; give a line of column names, then one per trial")
    return cells.iloc[1:].set_axis(cells.iloc[0].str.lower(), axis=1)


def _pick_columns(table, names):
    found = list(table.columns)
    wanted = {option: name.strip().lower() for option, name in names.items()}
    if missing := {option: name for option, name in wanted.items() if name not in found}:
        options = ", ".join(f"--{option} NAME" for option in missing)
        pooling = ' (--subject "" if all trials are one subject\'s)' if "subject" in missing else ""
        raise ValueError(
            f"missing columns {list(missing.values())}; the first line has {found}. "
            f"Put the names in the first line, or say which to use with {options}{pooling}"
        )
    if repeated := [name for name in wanted.values() if found.count(name) > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}; rename the others")
    return {option: table[name] for option, name in wanted.items()}


def _numbers(column, expected, is_valid, blanks=False):
    """The column as floats. `blanks` says which rows may have no value."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    excused = column.str.lower().isin(MISSING) & blanks
    _refuse(column, ~(np.isfinite(numbers) & is_valid(numbers) | excused), expected)
    return numbers


def _refuse(column, wrong, expected):
    if wrong.any():
        value = column[trial := wrong.idxmax()]
        hint = ", with a point for decimals" if "," in value else ""
        raise ValueError(
            f"column {column.name!r} has {value!r} in trial {trial}; give {expected}{hint}"
        )


def _check_unit(trials, milliseconds):
    for subject, median in trials.groupby("subject").rt.median().items():
        if median > LONGEST_MEDIAN:
            raise ValueError(
                f"the response times of subject {subject} look like milliseconds (the median is "
                f"{median:g}); give them in seconds, or pass --milliseconds"
            )
        if milliseconds and median < LONGEST_MEDIAN / 1000:
            raise ValueError(
                f"the response times of subject {subject} look like seconds (the median is "
                f"{1000 * median:g}); leave out --milliseconds"
            )
