import numpy as np
import pandas as pd
import pytest
from PIL import Image

from jbp import vision
from jbp.vision import alignment, images
from jbp.vision.frame import LEFT_EYE, MOUTH, RIGHT_EYE
from jbp.vision.naming import list_photos

GREY = np.random.default_rng(0).integers(0, 256, (12, 9), dtype=np.uint8)


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown turned a quarter clockwise
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)


COPIES = {
    "16-bit.png": lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
    "16-bit.tif": lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
    "maximum 1020.pgm": lambda path: path.write_bytes(
        b"P5 9 12 1020\n" + (GREY.astype(int) * 4).astype(">u2").tobytes()
    ),
    "colour.bmp": lambda path: Image.fromarray(GREY).convert("RGB").save(path),
    "palette.png": lambda path: Image.fromarray(GREY).convert("P").save(path),
    "alpha.png": lambda path: Image.fromarray(GREY).convert("LA").save(path),
    "turned.png": turned,
    "turned.tif": turned,
}


@pytest.mark.parametrize("name", COPIES)
def test_copies_in_other_forms_read_the_same(name, tmp_path):
    COPIES[name](tmp_path / name)
    np.testing.assert_allclose(vision.read_image(tmp_path / name), GREY / 255, atol=1e-5)


def test_transparent_pixels_do_not_show(tmp_path):
    Image.fromarray(np.dstack([GREY, np.zeros_like(GREY)])).save(tmp_path / "a.png")
    assert (vision.read_image(tmp_path / "a.png") == 0.5).all()


def test_an_unreadable_or_huge_image_is_named(tmp_path, monkeypatch):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:80])
    with pytest.raises(ValueError, match=r"cut\.png cannot be read"):
        vision.read_image(tmp_path / "cut.png")
    monkeypatch.setattr(images, "MAX_PIXELS", 100)
    with pytest.raises(ValueError, match=r"a\.png has over 100 pixels"):
        vision.read_image(tmp_path / "a.png")


NAMES = {
    "018_m1.pgm": ("018", "sadness"),
    "048NG_S2.PGM": ("048", "surprise"),
    "048_ht2.pgm": ("048", "happiness"),
    "018_n2.pgm": "neutral",
    "KA.FE1.39.tiff": ("KA", "fear"),
    "KDEF/AF01/AF01AFS.JPG": ("F01", "fear"),
    "bf01sus.jpg": ("F01", "surprise"),
    "AF01ANHL.JPG": "not facing the camera",
    "Rafd090_01_Caucasian_female_angry_frontal.jpg": ("01", "anger"),
    "Rafd045_01_Caucasian_female_angry_frontal.jpg": "not facing the camera",
    "Rafd090_01_Caucasian_female_angry_left.jpg": "not facing the camera",
    "Rafd090_01_Caucasian_female_contemptuous_frontal.jpg": "contemptuous",
    "01F_SP_O.BMP": ("01F", "surprise"),
    "01f_ca_c.jpeg": "calm",
    "cohn-kanade-images/S005/001/S005_001_00000011.png": ("S005", "disgust"),
    "cohn-kanade-images/S005/001/S005_001_00000010.png": "a frame with no label",
    "happy/S010_006_00000013.png": ("S010", "happiness"),
    "contempt/S138_008_00000007.png": "contempt",
    "0121c01.jpg": ("01", "sadness"),
    "0111b01.jpg": "not posed by action units",
    "0122b01.jpg": "not facing the camera",
    "happy_face.png": "a name in no known scheme",
}


def touched(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_every_naming_scheme(tmp_path):
    touched(tmp_path, *NAMES, "Thumbs.db", "._018_m1.pgm", "Emotion/S005/001/S005_001_00000011_emotion.txt")
    (tmp_path / "Emotion/S005/001/S005_001_00000011_emotion.txt").write_text("   3.0000000e+00\n")
    read = {
        p.path.relative_to(tmp_path).as_posix(): p.left_out or (p.actor, p.emotion)
        for p in list_photos(tmp_path)
    }
    assert read == NAMES
    assert list_photos(tmp_path / "cohn-kanade-images")[1].emotion == "disgust"


def test_a_table_labels_photographs_and_nothing_is_guessed(tmp_path):
    touched(tmp_path, "a.png", "sub/B.png", "c.png", "018_a1.pgm")
    rows = "A.PNG;Ann; Happy\nsub\\b.png;ann.;SAD.\nc.png;Bo;bored\n"
    (tmp_path / "Labels.csv").write_text(f"My faces\nFile;Actor;Emotion\n{rows}")
    assert [p.left_out or (p.actor, p.emotion) for p in list_photos(tmp_path)] == [
        ("Ann", "happiness"), ("Ann", "sadness"), "bored", "not in Labels.csv",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("file,actor\na.png,x\n", "needs a column 'emotion'"),
        ("file,actor,emotion\nz.png,x,sad\n", "Row 2.*not an image in the folder"),
        ("file,actor,emotion\na.png,x,sad\na.png,y,sad\n", "Row 3.*listed already"),
        ("file,actor,emotion\na.png,,sad\n", "Row 2.*both a file and an actor"),
        ("file,actor,emotion,left_eye_x\na.png,x,sad,3\n", "needs a column 'left_eye_y'"),
        (
            "file,actor,emotion,left eye x,left eye y,right eye x,right eye y\na.png,x,sad,1,2,3,\n",
            "Row 2.*both eyes",
        ),
    ],
)
def test_a_bad_table_is_refused(table, complaint, tmp_path):
    (touched(tmp_path, "a.png") / "labels.csv").write_text(table)
    with pytest.raises(ValueError, match=complaint):
        list_photos(tmp_path)


def photographed(face, scale=1.6, degrees=7):
    """The face turned, scaled and set in a larger picture, and where its eyes and mouth are then."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    forwards, shift = scale * np.array([[cos, -sin], [sin, cos]]), np.array([260, 170])
    back = np.linalg.inv(forwards)
    padded = Image.fromarray(np.pad(face, 200, "edge"))
    picture = padded.transform(
        (900, 860), Image.AFFINE, np.c_[back, 200.5 - back @ (shift + 0.5)].ravel(), Image.BILINEAR
    )
    return np.asarray(picture), np.array([LEFT_EYE, RIGHT_EYE, MOUTH]) @ forwards.T + shift


@pytest.mark.parametrize("given", [[0, 1, 2], [1, 0]], ids=["eyes and mouth", "eyes in either order"])
def test_alignment_from_positions_undoes_a_turn_and_a_change_of_scale(given, rendered):
    picture, positions = photographed(rendered.images[0])
    assert abs(vision.align(picture, positions[given]) - rendered.images[0]).mean() < 0.006


def test_photographs_that_need_it_are_aligned_and_one_with_no_face_is_left_out(rendered, tmp_path):
    for n, code in enumerate(["h1", "s1", "f1"]):
        Image.fromarray(np.uint8(255 * photographed(rendered.images[n], 1.5 + n / 5, 4)[0])).save(
            tmp_path / f"001_{code}.png"
        )
    Image.new("L", (900, 860), 99).save(tmp_path / "001_a1.png")
    faces = vision.read_faces(tmp_path)
    assert faces.left_out == [("001_a1.png", "no face found")] and "by finding the eyes" in faces.notes[2]
    for image, original in zip(faces.images, rendered.images[[2, 0, 1]], strict=True):
        assert np.corrcoef(image.ravel(), original.ravel())[0, 1] > 0.85


@pytest.mark.slow
def test_the_pupils_of_the_london_set_are_found(real_data):
    errors = []
    for path in sorted((real_data / "london" / "neutral").iterdir()):
        pupils = (
            np.loadtxt(real_data / "london" / "landmarks" / f"{path.stem}.tem", skiprows=1, max_rows=2) / 3
        )
        found = vision.find_eyes(vision.read_image(path))
        errors.append(np.linalg.norm(found - pupils, axis=1).mean() / np.linalg.norm(pupils[0] - pupils[1]))
    assert len(errors) == 40 and np.median(errors) <= 0.037


UNKNOWN = "a name in no known scheme"


@pytest.mark.parametrize(
    "names",
    [
        {
            "Ann/angry.jpg": ("Ann", "anger"),
            "Ann/Happy (2).jpg": ("Ann", "happiness"),
            "Ann/not happy.jpg": "not happy",
            "Joy/Sad/IMG_41.JPG": ("Joy", "sadness"),
            "Joy/neutral/IMG_42.JPG": "neutral",
            "day 1/Ann/happy/1.jpg": UNKNOWN,
        },
        {"fear/Joy/1.jpg": ("Joy", "fear"), "sad/joy/1.jpg": ("Joy", "sadness"), "angry/Ann_0.jpg": UNKNOWN},
        dict.fromkeys(["PublicTest/happy/1.jpg", "dev/sad/1.jpg"], UNKNOWN),
        dict.fromkeys(["Joy/2019/1.jpg", "Ann/2019/1.jpg"], UNKNOWN),
    ],
)
def test_folders_name_the_actor_and_the_emotion_where_that_is_plain(names, tmp_path):
    photos = list_photos(touched(tmp_path, *names))
    read = {p.path.relative_to(tmp_path).as_posix(): p.left_out or (p.actor, p.emotion) for p in photos}
    assert read == names


def test_a_person_with_a_folder_for_each_expression_is_one_person(tmp_path):
    for word in ("happy", "sad", "neutral"):
        Image.fromarray(GREY).save(touched(tmp_path, f"Ann/{word}/1.png") / f"Ann/{word}/1.png")
    assert vision.read_people(tmp_path, align="never").individuals.tolist() == ["Ann"] * 3


def test_a_workbook_of_labels_may_give_bare_names_that_are_not_shared(tmp_path):
    def label(name):
        rows = {"Filename": [name], "Person": ["Ann"], "Expression": ["sad"]}
        pd.DataFrame(rows).to_excel(tmp_path / "Labels.xlsx", index=False)
        return list_photos(touched(tmp_path, "ann/1.png", "ann/2.png", "bo/2.png"))[0]

    assert label("1.png")[:4] == (tmp_path / "ann/1.png", "table", "Ann", "sadness")
    with pytest.raises(ValueError, match="in several folders"):
        label("2.png")


def test_actors_whose_names_are_equal_as_numbers_stay_apart(tmp_path):
    actors = ["1.1", "1.10", "01", "1"]
    touched(tmp_path, *(f"{n}.png" for n in range(4)))
    rows = "".join(f"{n}.png,{actor},sad\n" for n, actor in enumerate(actors))
    (tmp_path / "labels.csv").write_text(f"file,actor,emotion\n{rows}")
    assert [photo.actor for photo in list_photos(tmp_path)] == actors


def test_wrong_pupils_are_mended_by_the_median_face_and_a_non_face_is_listed(rendered, tmp_path, monkeypatch):
    for n in range(9):
        Image.fromarray(np.uint8(255 * photographed(rendered.images[n])[0])).reduce(3).save(
            tmp_path / f"00{n}_h1.png"
        )
    Image.fromarray(GREY).resize((300, 287), Image.BICUBIC).save(tmp_path / "009_h1.png")
    eyes = (photographed(rendered.images[0])[1][:2] + 0.5) / 3 - 0.5
    nostrils = eyes.mean(0) + np.array([[-15, 42], [9, 45]])
    misled = vision.read_image(tmp_path / "003_h1.png")
    monkeypatch.setattr(
        alignment, "eye_guesses", lambda image: [nostrils if (image == misled).all() else eyes]
    )
    faces = vision.read_faces(tmp_path, align="always")
    assert faces.left_out == [("009_h1.png", "unlike the other faces, however aligned")]
    assert [n for n, how in enumerate(faces.aligned) if how != "by the pupils"] == [3]
    assert np.corrcoef(faces.images[3].ravel(), rendered.images[3].ravel())[0, 1] > 0.85


def test_tiny_faces_of_one_size_are_only_cropped(rendered, tmp_path):
    for n in range(3):
        Image.fromarray(np.uint8(255 * photographed(rendered.images[n])[0])).resize((48, 48)).save(
            tmp_path / f"00{n}_h1.png"
        )
    np.testing.assert_array_equal(
        *(vision.read_faces(tmp_path, align=how).images for how in ("auto", "never"))
    )


def test_people_who_are_left_out_are_listed(tmp_path):
    for name in ("018_m1.pgm", "018_n1.pgm", "holiday.pgm"):
        Image.fromarray(GREY).save(tmp_path / name)
    people = vision.read_people(tmp_path, align="never")
    assert len(people.files) == 2 and people.left_out == [("holiday.pgm", UNKNOWN)]
