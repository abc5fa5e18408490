"""What an assignment is, and what comes of marking it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labkit.exercises import course

WRITE_UP, HAND_IN = "writeup.pdf", "handin.zip"
PART = 0.5
"""The share of the points for a wasteful answer, and the ceiling for a partly right one."""


@dataclass(frozen=True)
class Item:
    """Something that is marked automatically."""

    name: str
    """An exercise such as "word_counts", or a script such as "page_rank.py"."""
    points: float
    inputs: tuple[Path, ...] = ()
    """The instructor's own hidden input files for a script, in place of generated ones."""
    tolerance: float = 1e-5
    """The relative error allowed in the floats that a script writes."""
    beta: float = 0.8
    rounds: int = 100
    dead_ends: bool = False
    """These three are for page_rank.py."""
    solution: Path | None = None
    example: Path | None = None
    arguments: tuple[str, ...] = ("{input}",)
    """These three are for an instructor's own script. The example is its one public input."""

    @property
    def is_script(self) -> bool:
        return self.name.endswith(".py")

    @property
    def files(self) -> list[Path]:
        """The instructor's files and folders that marking it needs."""
        return [*self.inputs, *filter(None, [self.solution, self.example])]


@dataclass(frozen=True)
class Question:
    """Something that is marked by hand."""

    name: str
    points: float
    text: str = ""
    bonus: bool = False
    """Whether its points come on top of the assignment's total."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 60
    """For one item on one input."""
    memory: int = 3 * 2**30
    """Bytes, for everything that one submission runs."""
    size: int = 50 * 2**20
    """Bytes of one submission, unpacked."""


@dataclass(frozen=True)
class Assignment:
    title: str
    items: tuple[Item, ...]
    questions: tuple[Question, ...] = ()
    limits: Limits = Limits()
    lessons: Path | None = None
    """The folder of the instructor's own lessons, if any are used."""

    @property
    def total(self) -> float:
        """Full marks, which do not take in a bonus."""
        questions = (question.points for question in self.questions if not question.bonus)
        return sum(item.points for item in self.items) + sum(questions)

    @property
    def files(self) -> list[str]:
        """The names of the scripts and notebooks that students hand in."""
        return list(dict.fromkeys(map(self.file_of, self.items)))

    def file_of(self, item: Item) -> str:
        with course.including(self.lessons):
            return item.name if item.is_script else course.lesson_of(item.name).path.name


@dataclass(frozen=True)
class Mark:
    """How one item of one submission went."""

    item: str
    earned: float
    status: str
    """A few words, such as "passed", "wrong", "not attempted" or "out of time"."""
    reason: str = ""
    """For the student. It holds nothing that was made from a hidden input."""
    mistake: str = ""
    """The common mistake that the answer makes, if it is a known one."""
    detail: str = ""
    """For the instructor only, as are the next three."""
    held: str = ""
    """Why a person must look at it. Until one has, `earned` is only a suggestion."""
    output: str = ""
    """What it printed when it failed."""
    note: str = ""
    file: str = ""
    """Where the code that was marked is, in the submission."""
    code: str = ""


def figure(value: float) -> str:
    """A mark, to two places at most."""
    return f"{value:z.2f}".rstrip("0").rstrip(".")


def from_json(stored: dict[str, Any], folder: Path, lessons: Path) -> Assignment:
    """An assignment as a workspace or an autograder has it, with paths that start from `folder`."""
    items = tuple(
        replace(
            item,
            inputs=tuple(folder / path for path in item.inputs),
            solution=item.solution and folder / item.solution,
            example=item.example and folder / item.example,
            arguments=tuple(item.arguments),
        )
        for item in (Item(**fields) for fields in stored["items"])
    )
    questions = tuple(Question(**fields) for fields in stored["questions"])
    limits = Limits(**stored["limits"])
    return Assignment(stored["title"], items, questions, limits, folder / lessons)
