"""`reproduce`: runs a study, and writes its report beside a CSV of all its runs."""

from pathlib import Path
from typing import Any

from tinyiborm.common.files import write_csv, write_text
from tinyiborm.common.settings import checked
from tinyiborm.lab.studies import foraging, paper, partners, reading, sets
from tinyiborm.lab.studies.study import Lab
from tinyiborm.lab.sweeps.folder import refuse_overwriting
from tinyiborm.lab.sweeps.tables import KEY, Rows

STUDIES = {  # each with the minutes that it takes on one core of the machine in docs/results.md
    "table1": (paper.table1, 30),
    "fig4": (paper.fig4, 25),
    "fig5": (paper.fig5, 15),
    "verdicts": (paper.verdicts, 45),
    "reading": (reading.study, 50),
    "sets": (sets.study, 10),
    "foraging": (foraging.study, 60),
    "partners": (partners.study, 15),
}
QUICK_NOTE = "The quick form: these runs are too few and too short to judge a method by.\n\n"


def reproduce(
    study: str, out: str | Path, quick: bool = False, jobs: int | None = None, **running: Any
) -> tuple[Rows, Path]:
    """Run one of the published studies again.

    Args:
        study: The study's name, such as "table1". `tinyiborm reproduce --help` lists the names.
        out: The folder for the runs and the report. A stopped study resumes from it.
        quick: Use fewer and shorter runs, which only check that the study works.
        jobs: The number of local processes. The default is one for each core.
        **running: `scheduler`, `executor` or `accept_changes`, as for `sweep`.

    Returns:
        A list with one dictionary for each run, and the path of the report.
    """
    run_study, _ = STUDIES[checked("study", study, str, *STUDIES)]
    lab = Lab(Path(out, "quick" * quick), quick, {"processes": jobs} | running)
    data, report = lab.out / f"{study}.csv", lab.out / f"{study}.md"
    refuse_overwriting(data, "sweep,run,", report)
    text = "\n".join([f"# {run_study.__doc__}\n", QUICK_NOTE * quick + KEY, *run_study(lab)])
    write_csv(data, lab.rows)
    write_text(report, text)
    return Rows(lab.rows, text), report
