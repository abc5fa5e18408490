from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("assignment", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("submissions", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results.  [default: NAME-marks, beside NAME.toml]",
)
@click.option(
    "--gradebook",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Canvas's gradebook export or Moodle's grading worksheet, to fill in a copy of.",
)
@click.option(
    "--column",
    metavar="NAME",
    help="The assignment in Canvas's gradebook.  [default: the one with its title]",
)
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    help="How many to mark at once.  [default: as cores and memory allow]",
)
@click.option("--again", is_flag=True, help="Mark everybody afresh. Hand marks are kept.")
@click.option(
    "--no-sandbox",
    is_flag=True,
    help="Run students' code with all your rights. Only for a machine that is disposable.",
)
def command(
    assignment: Path, submissions: Path, output: Path | None, no_sandbox: bool, **others: Any
) -> None:
    """Mark a class's work on hidden inputs.

    SUBMISSIONS is the download from Canvas, Moodle, Blackboard or Gradescope, zipped or not, or a
    folder with a zip, notebook, script or folder for each student. It is never changed. Run the
    command again to carry on, or to take in hand marks and new work.

    \b
    Example:
      labkit grade hw1.toml submissions.zip
    """
    from labkit.grading.grade import Options, grade

    folder = output or assignment.with_name(f"{assignment.stem}-marks")
    for line in grade(assignment, submissions, Options(folder, not no_sandbox, **others)):
        click.echo(line)
