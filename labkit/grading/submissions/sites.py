from labkit.grading.submissions.unpacking import Upload, original

__all__ = ["Upload", "original"]
