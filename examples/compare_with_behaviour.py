"""How close does a subject come to the optimal reward rate in a random-dot motion task?

Reads a CSV file with a row for each trial: the subject, the response time in seconds (empty if
there was no response), the coherence, and whether the answer was correct. The data of Roitman &
Shadlen (2002), as distributed with PyDDM, have this form. For each subject it fits the sensitivity,
the non-decision time and a constant threshold, then solves for the best rule with that
sensitivity and non-decision time. Without a file, it simulates a subject.

The optimum depends on the timing of the trials, which the file does not hold: give your own.

It needs pandas and matplotlib: run pip install ".[examples]" in the checkout.
"""

import argparse
import math
import sys
from pathlib import Path

import pandas as pd
from behaviour.drawing import draw
from behaviour.model import Assumptions, Observer, compare, simulate_subject
from behaviour.reading import read_trials

import rewardrate as rr

SIMULATED = Observer(sensitivity=12.0, threshold=0.8, non_decision_time=0.3, jitter=0.1)
COHERENCES = [0.0, 0.032, 0.064, 0.128, 0.256, 0.512]
COLUMNS = ["rt", "coherence", "correct", "subject", "milliseconds"]


def parse_arguments(arguments):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", nargs="?", type=Path, help="the trials, as CSV")
    parser.add_argument("--output", type=Path, default=Path(), help="folder for the picture")

    add = parser.add_argument_group("columns").add_argument
    add("--rt", default="rt", metavar="NAME", help="default: rt")
    add("--coherence", default="coh", metavar="NAME", help="default: coh")
    add("--correct", default="correct", metavar="NAME", help="default: correct")
    add("--subject", metavar="NAME", help='default: subject or monkey; "" pools all trials')
    add("--milliseconds", action="store_true", help="the file's response times are in ms")

    add = parser.add_argument_group("assumptions (times in seconds)").add_argument
    for name, meaning in {
        "intertrial_time": "from a response to the next stimulus",
        "error_delay": "extra time after an error",
        "step_duration": "the model's time step",
        "lapse_rate": "the share of responses that the fit takes as random",
    }.items():
        option, default = "--" + name.replace("_", "-"), Assumptions._field_defaults[name]
        add(option, type=number, default=default, metavar="X", help=f"{meaning} ({default})")

    options = parser.parse_args(arguments)
    if not 0 < options.lapse_rate < 1:
        parser.error("--lapse-rate must be between 0 and 1, or one stray response spoils the fit")
    if options.step_duration == 0:
        parser.error("--step-duration must be above 0")
    return options


def number(text):
    if not 0 <= (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a finite number of 0 or more")
    return value


def load_trials(options, assumed):
    if options.file is None:
        known = ", ".join(f"{name} {value:g}" for name, value in SIMULATED._asdict().items())
        print(f"No file given: simulating a subject with {known}.")
        return simulate_subject(SIMULATED, COHERENCES, 3000, assumed, seed=0)
    trials = read_trials(options.file, **{name: getattr(options, name) for name in COLUMNS})
    if silent := trials.rt.isna().sum():
        print(f"Left out {silent} of {len(trials)} trials, which have no response time.")
    return trials.dropna(subset="rt")


def describe_timing(assumed):
    return (
        f"Assumed timing: {assumed.intertrial_time:g} s between trials, "
        f"{assumed.error_delay:g} s more after an error, no deadline."
    )


def summary(comparison):
    """A subject's row of the table."""
    observer, best = comparison.observer, comparison.optimal.reward_rate
    return {
        "trials": len(comparison.trials),
        "sensitivity": f"{observer.sensitivity:.4g}",
        "threshold": f"{observer.threshold:.3f}",
        "non-decision": f"{observer.non_decision_time:.3f} ± {observer.jitter:.3f} s",
        "earned": f"{comparison.earned_rate:.4f}/s",
        "optimal": f"{best:.4f}/s",
        "share": f"{comparison.share:.1%}",
        "fit's share": f"{comparison.fitted.reward_rate / best:.1%}",
    }


def main(arguments=None):
    options = parse_arguments(arguments)
    assumed = Assumptions(*(getattr(options, name) for name in Assumptions._fields))
    try:
        trials = load_trials(options, assumed)
        options.output.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        sys.exit(f"Error: {error}")
    print(describe_timing(assumed), "See --help to set your own.")
    print(
        f"Assumed model: reward 1 if correct, both directions equally likely, steps of "
        f"{assumed.step_duration:g} s, {100 * assumed.lapse_rate:g}% lapses in the fit.\n"
    )

    comparisons, failures = {}, []
    for subject, own in trials.groupby("subject", sort=False):
        try:
            comparisons[subject] = compare(own, assumed)
        except (ValueError, rr.ConvergenceError, rr.SizeError) as error:
            failures.append(f"Error: subject {subject} has no result: {error}")
    if comparisons:
        rows = [{"subject": name, **summary(result)} for name, result in comparisons.items()]
        print(pd.DataFrame(rows).to_string(index=False))
        print("\nnon-decision: its mean, and how far it varies each way from trial to trial.")
        print("share: the subject's rewards per second, over the optimal rule's.")
        print("fit's share: the same for the fitted rule. They differ by luck, lapses and misfit.")
        if any(result.share > 1 for result in comparisons.values()):
            print("A share above 100% is luck, or a fit that underrates the subject's sensitivity.")
        draw(comparisons, describe_timing(assumed)).savefig(
            path := options.output / "behaviour.png"
        )
        print(f"Wrote {path}")
    if failures or not comparisons:
        sys.exit("\n".join(failures) or "Error: no trial has a response time")


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has every letter.
    main()
