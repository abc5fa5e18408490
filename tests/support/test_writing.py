import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from labkit.errors import LabkitError
from labkit.support import writing


def is_model(folder):
    return {path.name for path in folder.iterdir()} == {"model"}


def save_model(folder, text, meanwhile=lambda: None):
    with writing.replacing_ours(folder, is_model, "a model") as draft:
        draft.mkdir()
        (draft / "model").write_text(text)
        meanwhile()


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    writing.write(tmp_path / "marks", "old é")
    with pytest.raises(KeyboardInterrupt), writing.replacing(tmp_path / "marks") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text("utf-8")) for p in tmp_path.iterdir()] == [("marks", "old é")]


def test_replacing_makes_a_folder_but_never_removes_a_full_one(tmp_path):
    def make(name):
        with writing.os_errors("Cannot write it"), writing.replacing(tmp_path / "a/b") as draft:
            draft.mkdir()
            (draft / name).touch()

    make("first")
    with pytest.raises(LabkitError, match="Cannot write it: Directory not empty."):
        make("second")
    assert os.listdir(tmp_path / "a/b") == ["first"]


def test_our_folder_is_replaced_unless_a_person_adds_to_it_even_at_the_last_moment(tmp_path):
    folder = tmp_path / "saved"
    save_model(folder, "one")
    save_model(folder, "two")
    with pytest.raises(LabkitError, match="something other than a model"):
        save_model(folder, "three", meanwhile=(folder / "notes").touch)
    assert (folder / "model").read_text() == "two" and (folder / "notes").exists()
    assert os.listdir(tmp_path) == ["saved"]


def test_the_old_folder_comes_back_if_the_last_step_fails(tmp_path):
    save_model(tmp_path / "saved", "one")
    with pytest.raises(OSError), writing.replacing_ours(tmp_path / "saved", is_model, "a model"):
        pass
    assert (tmp_path / "saved/model").read_text() == "one"


def test_racing_writers_agree_on_one_private_secret(tmp_path):
    file = tmp_path / "new/secret"

    def secret(text):
        writing.write_secret(file, text)
        return file.read_text()

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(secret, "abcdefgh"))) == 1
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_lock_refuses_a_second_holder_until_it_is_let_go(tmp_path):
    lock = tmp_path / "lock"
    for _ in range(2):
        with writing.locked(lock, "first"), pytest.raises(LabkitError, match="second"):
            assert writing.is_locked(lock)
            writing.locked(lock, "second").__enter__()
        assert not writing.is_locked(lock)


def test_a_file_stops_being_ours_when_it_is_edited(tmp_path):
    own, file = writing.OwnFiles(tmp_path), tmp_path / "marks.csv"
    file.write_text("7")
    assert file not in own
    own.record(file)
    assert file in own
    file.write_text("8")
    assert file not in own and own.recorded(file)
