from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st

import jastrow
from helpers import ROOT, table
from jastrow import JastrowError, kit
from jastrow.data.store import save_restamped
from jastrow.testing import example_responses, example_stimuli

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12)


def answers(name, ids=("a0-s0", "a1-s1"), **more):
    return jastrow.responses({"observer": name, "stimulus": list(ids), "response": 1, **more})


def test_stimuli_are_plain_netcdf_with_a_chunk_for_each_image(tmp_path):
    stimuli = example_stimuli()
    stimuli["image"][0] = 255
    jastrow.save(stimuli, tmp_path / "s.nc")
    with xr.open_dataset(tmp_path / "s.nc") as plain:
        assert plain["image"].dtype == np.uint8 and (plain["image"] == stimuli["image"]).all()
        assert plain["image"].encoding["chunksizes"] == (1, 64, 64, 3)
        assert plain.attrs["format_version"] == 1 and "alpha" in plain.coords


@given(TEXT, TEXT)
def test_text_survives_load_combine_and_save(tmp_path_factory, first, second):
    path = tmp_path_factory.mktemp("text") / "r.nc"
    jastrow.save(answers("r", note=first, flag=True), path)
    jastrow.save(jastrow.combine([jastrow.load(path), answers("rabbit", note=second)]), path)
    trials = jastrow.trials(jastrow.load(path))
    assert list(trials["observer"]) == ["r", "r", "rabbit", "rabbit"]
    assert list(trials["note"]) == [first, first, second, second]
    assert list(trials["flag"].isna()) == [False, False, True, True]


def test_awkward_types_are_stored(tmp_path):
    frame = pd.DataFrame(
        {"a": pd.array([1, None], "Int64"), "b": pd.Categorical(["x", "y"]), "c d": np.float16([1, 2])}
    )
    jastrow.save(xr.Dataset.from_dataframe(frame).assign_attrs(flag=True, none=None), tmp_path / "t.nc")
    back = jastrow.load(tmp_path / "t.nc")
    assert np.isnan(back["a"][1]) and list(back["b"]) == ["x", "y"] and list(back["c d"]) == [1, 2]


def test_threads_can_save_and_load(tmp_path):
    def work(i):
        jastrow.save(answers(f"o{i}"), tmp_path / f"{i}.nc")
        return jastrow.load(tmp_path / f"{i}.nc")["observer"].values[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(60))) == [f"o{i}" for i in range(60)]


def test_a_file_can_be_open_several_times_but_never_yields_other_pixels(tmp_path):
    stimuli, path = example_stimuli(), tmp_path / "s.nc"
    jastrow.save(stimuli, path)
    first = jastrow.load(path)
    with xr.open_dataset(path):
        for _ in range(4):
            assert (kit.read_images(jastrow.load(path), [3, 1]) == stimuli["image"].values[[3, 1]]).all()
    jastrow.save(first, path)
    assert (first["image"] == stimuli["image"]).all()
    jastrow.save(stimuli.isel(stimulus=slice(None, None, -1)), path)
    with pytest.raises(JastrowError, match="written again"):
        kit.read_images(first, [0])


@given(st.lists(st.integers(-20, 19), min_size=1, max_size=6), st.slices(20), st.sampled_from("nxy"), st.slices(64))
def test_remembered_hashes_are_those_of_the_pixels(tmp_path_factory, some, rows, side, crop):
    stimuli, path = example_stimuli(), tmp_path_factory.mktemp("hashes") / "s.nc"
    jastrow.save(stimuli, path)
    lazy = jastrow.load(path)
    for cut in ({"x": slice(8)}, {"stimulus": some}, {"stimulus": rows}, {"stimulus": some, side: crop}, {}):
        ours, theirs = (each.isel(cut, missing_dims="ignore") for each in (lazy, stimuli))
        if theirs["image"].size:
            assert kit.image_hashes(ours) == kit.image_hashes(theirs)
    edited = lazy.compute()
    edited["image"][0] = 0
    assert kit.image_hashes(edited)[0] != kit.image_hashes(lazy)[0]


@given(st.integers(1, 9), st.integers(1, 12), st.integers(1, 3), st.slices(20))
def test_batches_are_the_images_in_order_however_many_go_at_once(tmp_path_factory, size, at_once, lanes, rows):
    stimuli, path = example_stimuli(), tmp_path_factory.mktemp("batches") / "s.nc"
    jastrow.save(stimuli, path)
    lazy, expected = jastrow.load(path).isel(stimulus=rows), stimuli["image"].values[rows]
    assume(len(expected))
    with patch("jastrow.data.images.READ_BYTES", at_once * expected[0].nbytes):
        found = jastrow.map_batches(lazy, lambda a, b: {"both": a + b}, "look", size=size, beside=[lazy], lanes=lanes)
    assert (found["both"] == 2 * expected).all()


def test_images_are_not_read_again_to_be_hashed(tmp_path):
    jastrow.save(example_stimuli(), tmp_path / "s.nc")
    stimuli = jastrow.load(tmp_path / "s.nc")
    jastrow.map_batches(stimuli, lambda images: {}, "look")
    (tmp_path / "s.nc").unlink()
    assert jastrow.combine(answers("a"), stimuli).equals(jastrow.combine(answers("a"), example_stimuli()))


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    jastrow.save(answers("a"), tmp_path / "r.nc")
    with pytest.raises(JastrowError, match="cannot store the name"):
        jastrow.save(answers("b", **{"km/h": 1}), tmp_path / "r.nc")
    assert jastrow.load(tmp_path / "r.nc")["observer"][0] == "a"
    assert [path.name for path in tmp_path.iterdir()] == ["r.nc"]


def test_damaged_pixels_are_noticed(tmp_path):
    jastrow.save(example_stimuli(), tmp_path / "s.nc")
    data = bytearray((tmp_path / "s.nc").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "s.nc").write_bytes(data)
    with pytest.raises(JastrowError, match="damaged"):
        kit.image_hashes(jastrow.load(tmp_path / "s.nc"))


def test_combine_takes_factors_by_id_and_fills_absent_ones():
    stimuli = example_stimuli().isel(stimulus=slice(None, None, -1))
    trials = jastrow.trials(jastrow.combine([answers("a", block="x"), answers("b", ["a0.5-s3"])], stimuli))
    assert list(trials["alpha"]) == [0, 1, 0.5] and list(trials["seed"]) == [0, 1, 3]
    assert list(trials["block"]) == ["x", "x", ""]


def test_combine_refuses_what_would_be_a_wrong_join():
    stimuli = example_stimuli()
    seen, edited = jastrow.combine(answers("a"), stimuli), stimuli.assign(image=255 - stimuli["image"])
    for message, arguments in {
        "Two observers": ([seen, seen],),
        "hash differs": (seen, edited),
        "different images": ([seen, jastrow.combine(answers("b"), edited)],),
        "no stimulus 'a2'": (answers("a", ["a2"]), stimuli),
        "its trials say 0.5": (answers("a", alpha=0.5), stimuli),
    }.items():
        with pytest.raises(JastrowError, match=message):
            jastrow.combine(*arguments)


def test_a_dataset_built_by_hand_is_accepted():
    made = example_responses()
    by_hand = xr.Dataset({"response": ("trial", made["response"].values.astype(bool))})
    by_hand = by_hand.assign_coords(observer="me", alpha=("trial", made["alpha"].values))
    assert table(jastrow.find("fitter", "logistic")(x="alpha").fit(by_hand)).loc["me", "n"] == 400


def test_formulas_stay_text_in_csv(tmp_path):
    jastrow.save(answers("=1+1", level=-1.5, **{"@name": "-cmd"}), tmp_path / "r.csv")
    row = pd.read_csv(tmp_path / "r.csv").iloc[0]
    assert (row["observer"], row["'@name"], row["level"]) == ("'=1+1", "'-cmd", -1.5)


def test_files_of_format_1_open_whole():
    """These files were written by version 0.1.0. Never write them again: add new ones for a new format."""
    folder = ROOT / "tests" / "format-1"
    stimuli, responses, fits = (jastrow.load(folder / f"{name}.nc") for name in ("stimuli", "responses", "fits"))
    assert kit.image_hashes(stimuli) == list(stimuli["image_hash"].values)
    assert jastrow.combine(responses, stimuli).sizes["trial"] == 100
    again = jastrow.find("fitter", "logistic")(**jastrow.provenance(fits)["options"]).fit(responses)
    np.testing.assert_allclose(again["pse"], fits["pse"])
    collected = jastrow.find("observer", "human")(files=folder / "trials.sqlite").observe(stimuli)
    assert list(collected["response"].values) == [0, 1] and list(collected["alpha"].values) == [0, 1]


def test_a_newer_format_is_refused(tmp_path):
    answers("a").assign_attrs(format_version=99).to_netcdf(tmp_path / "r.nc")
    with pytest.raises(JastrowError, match="newer jastrow"):
        jastrow.load(tmp_path / "r.nc")


@given(st.lists(st.text("abü", max_size=20), min_size=1, max_size=30))
def test_texts_that_share_some_bytes_stay_apart_here_and_in_plain_xarray(tmp_path_factory, notes):
    path = tmp_path_factory.mktemp("text") / "t.nc"
    notes = [f"{start}{note}" for note in notes for start in ("", "the same start ")]
    jastrow.save(jastrow.table(pd.DataFrame({"note": notes})), path)
    assert list(jastrow.load(path)["note"].values) == list(xr.load_dataset(path)["note"].values) == notes


def test_a_restamped_copy_has_the_same_arrays_and_the_new_provenance(tmp_path):
    jastrow.save(kit.stamp(example_responses(), first=1), tmp_path / "a.nc")
    stamped = kit.stamp(jastrow.load(tmp_path / "a.nc"), second="ü" * 100_000)
    save_restamped(tmp_path / "a.nc", stamped, tmp_path / "b.nc")
    xr.testing.assert_identical(jastrow.load(tmp_path / "b.nc"), stamped)
    assert "second" not in jastrow.provenance(jastrow.load(tmp_path / "a.nc"))
