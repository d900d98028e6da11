import argparse
import shutil
import signal
import sys
import tempfile

from tests.torture import report, rig


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.torture", description="See docs/torture.md.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replies", type=int, default=2000, help="Approved replies. Stopped drafts come on top.")
    parser.add_argument("--seconds", type=float, help="When to give up. By default 400, plus 1 for every 2 replies.")
    options = parser.parse_args()
    if options.replies < 1:
        parser.error("--replies must be at least 1.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the run's processes are stopped too.

    folder = tempfile.mkdtemp(prefix="supportdesk-torture-")
    print(f"Seed {options.seed}. Logs and data are in {folder}, which is kept if the run fails.\n", flush=True)
    result = rig.run(folder, seed=options.seed, replies=options.replies, seconds=options.seconds)
    print(report.render(result))
    if any(result.violations.values()):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
