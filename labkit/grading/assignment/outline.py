from labkit.grading.assignment.model import HAND_IN, WRITE_UP, Assignment

__all__ = ["HAND_IN", "WRITE_UP"]
file_of = Assignment.file_of


def total(assignment: Assignment) -> float:
    return assignment.total


def files(assignment: Assignment) -> list[str]:
    return assignment.files
