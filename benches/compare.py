"""Runs the scheduler benchmark and its peers in turn, and prints the ratios. Usage: compare.py [ROUNDS]"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("PEER_CACHE", ROOT / "target" / "peers"))

Figures = dict[str, float]


def run(*command: str | Path) -> Figures:
    """The numbers in the last line that a benchmark prints."""
    environment = {**os.environ, "PEER_CACHE": str(CACHE)}
    output = subprocess.run(command, cwd=ROOT, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {name: value for name, value in json.loads(output.splitlines()[-1]).items() if not isinstance(value, str)}


def yardarm(*parts: str) -> Figures:
    return run("cargo", "bench", "--quiet", "--locked", "--bench", "scheduler", "--", *parts)


def peer(name: str) -> Figures:
    return {f"{name}_{figure}": value for figure, value in run(ROOT / "benches" / "peers" / name / "run").items()}


def main(rounds: int) -> None:
    # Interleaved, so that a busy moment on the machine falls on all alike.
    results = [yardarm("rest", "jetstream", "queue") | peer("bullmq") | peer("restate") for _ in range(rounds)]
    figures = {name: statistics.median(result[name] for result in results) for name in results[0]} | yardarm("size")
    figures |= {"verify_target": 500_000, "memory_target_mb": 40}

    print(f"\n{'Measure':<46}{'Yardarm':>10}{'Against':>10}{'Ratio':>7}  Target")
    for measure, ours, theirs, at_least, target in [
        ("Lifecycles/s, SQLite, against BullMQ", "rest_lifecycles_per_s", "bullmq_lifecycles_per_s", True, 2.0),
        (
            "Lifecycles/s, JetStream, against Restate",
            "jetstream_lifecycles_per_s",
            "restate_lifecycles_per_s",
            True,
            4.0,
        ),
        (
            "Submit to start, p50 ms, against BullMQ",
            "rest_submit_to_start_ms_p50",
            "bullmq_submit_to_start_ms_p50",
            False,
            0.5,
        ),
        (
            "Lifecycles/s, deep queue against short",
            "deep_queue_lifecycles_per_s",
            "short_queue_lifecycles_per_s",
            True,
            0.8,
        ),
        ("Start ms, a million events against none", "start_million_events_ms", "start_empty_ms", False, 2.0),
        ("Idle MB with those events, against Restate", "idle_rss_mb", "restate_idle_rss_mb", False, 0.25),
        ("Idle MB with those events, against the limit", "idle_rss_mb", "memory_target_mb", False, 1.0),
        ("Events verified/s, against the target", "verify_events_per_s", "verify_target", True, 1.0),
    ]:
        ratio = figures[ours] / figures[theirs]
        verdict = "met" if (ratio >= target if at_least else ratio <= target) else "MISSED"
        bound = f"{'>=' if at_least else '<='} {target}"
        print(f"{measure:<46}{figures[ours]:>10.6g}{figures[theirs]:>10.6g}{ratio:>7.2f}  {bound:<8}{verdict}")
    print(json.dumps(figures))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
