"""Each student is found once, in exports as course sites make them."""

import io
import zipfile

import pytest
from students import EXERCISES, SOLUTIONS

# isort: split
from marking import holds_answers
from submissions import submissions

BLANK, DONE = (EXERCISES / "exercises.py").read_bytes(), SOLUTIONS["mlp"].encode()


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


HANDOUT = {f"course/{name}": b"pass" for name in ("check.py", "train.py", "01.ipynb")}
HANDOUT |= {"course/exercises.py": DONE, "__MACOSX/course/._exercises.py": b"\0"}
HANDOUT |= {"course/.ipynb_checkpoints/exercises-checkpoint.py": BLANK}
# For each student: her uploads, and the end of the chosen file's name or why there is none.
CLASS = {
    "plain": ({"exercises.py": DONE}, "exercises.py"),
    "renamed": ({"Exercises (1).PY": DONE}, "Exercises (1).PY"),
    "ownname": ({"my work.py": DONE, "notes.py": b"pass"}, "my work.py"),
    "trains": ({"exercises.py": DONE, "train.py": BLANK}, "exercises.py"),
    "twice": ({"exercises-1.py": DONE, "exercises.py": DONE}, "exercises-1.py"),
    "zips": ({"course.zip": zipped(HANDOUT)}, "course.zip/course/exercises.py"),
    "final": ({"exercises.py": BLANK, "exercises_final.py": DONE}, "ambiguous"),
    "beside": ({"exercises.py": BLANK, "answers.py": DONE}, "ambiguous"),
    "essay": ({"essay.pdf": b"", "train.py": b"pass"}, "missing"),
    "damaged": ({"course.zip": b"PK"}, "unreadable"),
}
SITES = {
    "Moodle": "{name}_{number}_assignsubmission_file_/{file}",
    "Moodle 4": "{name}_{number}_assignsubmission_file/{file}",
    "Moodle without folders": "{name}_{number}_assignsubmission_file_{file}",
    "Canvas": "{name}_{number}_55{upload}_{file}",
    "Canvas, late": "{name}_LATE_{number}_55{upload}_{file}",
    "folders": "{name}_{number}/{file}",
}


def found(tmp_path, files):
    for name, content in files.items():
        (path := tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    everyone = submissions(tmp_path / "class", tmp_path / "marks.csv", holds_answers, tmp_path)
    assert all(one.file.read_bytes() == DONE for one in everyone if one.file)
    return [(one.student, one.problem or one.name) for one in everyone]


@pytest.mark.parametrize("above", ["", "export/", "downloads/export/"])
@pytest.mark.parametrize("site", SITES)
def test_each_student_is_found_once(site, above, tmp_path):
    files, expected = {".DS_Store": b""}, {}
    for number, (name, (uploads, outcome)) in enumerate(CLASS.items(), 100):
        expected[f"{name}_{number}"] = outcome
        for upload, (file, content) in enumerate(uploads.items()):
            path = SITES[site].format(name=name, number=number, upload=upload, file=file)
            files[above + path] = content
    outcomes = found(tmp_path, files)
    assert [student for student, _ in outcomes] == sorted(expected)
    assert all(outcome.endswith(expected[student]) for student, outcome in outcomes), outcomes


@pytest.mark.parametrize(
    "names, students",
    [
        (["a/exercises.py", "a/train.py"], ["a"]),
        (["export/a.py", "export/b/exercises.py", "old marks.csv"], ["a", "b", "old marks"]),
        (["a/exercises_2027_01_x.py", "b.py"], ["a", "b"]),
        (["a_1_2_exercises.py", "a_3_4_exercises.py", "b_5_text.html"], ["a_1", "a_3", "b_5"]),
        (["one/a_1_2_x.py", "one/b_3_4_x.py", "late.py"], ["late", "a_1", "b_3"]),
        (
            ["A B_1_assignsubmission_file_/x.py", "A B_1_assignsubmission_onlinetext_/t.html"],
            ["A B_1"],
        ),
    ],
)
def test_uploads_go_to_the_right_students(names, students, tmp_path):
    assert [student for student, _ in found(tmp_path, dict.fromkeys(names, DONE))] == students
