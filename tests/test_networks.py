import numpy as np
import pytest
import timm
import torch
from PIL import Image
from scipy import special

import jastrow
import tiny
from jastrow import JastrowError
from jastrow.engine.reading import read
from jastrow.testing import example_stimuli
from jastrow_observers import Classifier, Finetuned, Framing, Human, ImageNet, Readout, TorchNetwork
from jastrow_observers.learning.ridge import PENALTIES, Ridge
from jastrow_observers.models.categories import indices
from jastrow_observers.models.cornet import cornet_s
from jastrow_stimuli import Skye

DUCK_RABBIT = {"negative": [97, 98], "positive": [330, 331, 332]}
STIMULI = example_stimuli()
TWO = STIMULI.isel(stimulus=[0, 4])
PICTURES = [Image.fromarray(image) for image in TWO["image"].values]


def plain_p(logits):
    probabilities = logits.detach().double().softmax(1)
    duck, rabbit = probabilities[:, 97:99].mean(1), probabilities[:, 330:333].mean(1)
    return rabbit / (duck + rabbit)


@pytest.mark.slow
def test_a_transformers_classifier_equals_its_own_pipeline():
    import transformers

    name = "google/vit-base-patch16-224"
    inputs = transformers.AutoImageProcessor.from_pretrained(name)(PICTURES, return_tensors="pt")
    expected = plain_p(transformers.AutoModelForImageClassification.from_pretrained(name)(**inputs).logits)
    np.testing.assert_allclose(ImageNet(model=name, **DUCK_RABBIT).observe(TWO)["p"], expected, atol=1e-4)


def test_torchvision_weights_load_from_torchs_cache(tmp_path, monkeypatch):
    from torchvision import models

    model, weights = models.alexnet().eval(), models.AlexNet_Weights.IMAGENET1K_V1
    model.classifier[6].weight.data *= 300
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    observer = ImageNet(model="alexnet", **DUCK_RABBIT)
    assert observer.downloads() == ["the weights of alexnet (torchvision)"]
    (tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    torch.save(model.state_dict(), tmp_path / "hub" / "checkpoints" / weights.url.rpartition("/")[2])
    expected = plain_p(model(torch.stack([weights.transforms()(picture) for picture in PICTURES])))
    np.testing.assert_allclose(observer.observe(TWO)["p"], expected, atol=1e-4)


@pytest.mark.parametrize("model", read("duck-rabbit").steps["observers.networks"].component.model)
@pytest.mark.slow
def test_the_duck_rabbit_architectures_answer(model):
    responses = ImageNet(model=model, weights="random", **DUCK_RABBIT).observe(TWO)
    assert ((responses["p"] >= 0) & (responses["p"] <= 1)).all() and "untrained" in responses["observer"].values[0]


def test_cornet_has_the_published_checkpoints_tensors(tmp_path):
    model = cornet_s().eval()
    assert sum(parameter.numel() for parameter in model.parameters()) == 53_416_616
    convolutions, norms = ["V1.conv1", "V1.conv2"], ["V1.norm1", "V1.norm2"]
    for area, steps in {"V2": 2, "V4": 4, "IT": 2}.items():
        convolutions += [f"{area}.{name}" for name in ("conv_input", "skip", "conv1", "conv2", "conv3")]
        norms += [f"{area}.norm_skip", *(f"{area}.norm{i}_{t}" for i in (1, 2, 3) for t in range(steps))]
    names = {f"{name}.weight" for name in convolutions} | {"decoder.linear.weight", "decoder.linear.bias"}
    names |= {
        f"{name}.{part}"
        for name in norms
        for part in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked")
    }
    assert set(model.state_dict()) == names
    torch.save(
        {"state_dict": {f"module.{key}": value for key, value in model.state_dict().items()}}, tmp_path / "c.pth"
    )
    (network,) = ImageNet(model="cornet-s", weights=tmp_path / "c.pth", size=64, **DUCK_RABBIT).networks().values()
    found = network.activations(TWO["image"].values, ["V4", "V4.output", "V4.output@0"])
    assert (found["V4"] == found["V4.output"]).all() and (found["V4"] != found["V4.output@0"]).any()
    assert found["V4"].shape == (2, 256, 4, 4)


def test_categories_by_number_range_wordnet_id_and_whole_name():
    assert indices(ImageNet(model="x", negative=["drake", "n01855032", "330-331"], positive=1).negative) == [
        97,
        98,
        330,
        331,
    ]
    for label, message in {
        "duck": "not an ImageNet-1k class",
        "crane": "could be class 134 or 517",
        1000: "not an",
    }.items():
        with pytest.raises(JastrowError, match=message):
            indices([label])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": tiny.imagenet(), "negative": "1-5", "positive": "5-9"}, "overlap: class 5"),
        ({"model": tiny.convnet(10), **DUCK_RABBIT}, "not ImageNet-1k's"),
        ({"model": "facebook/dinov2-small", **DUCK_RABBIT}, "no classifier head"),
        ({"model": "resnet18.nonsense", **DUCK_RABBIT}, "resnet18.a1_in1k"),
        ({"model": "resnet81", **DUCK_RABBIT}, "no timm model"),
    ],
)
@pytest.mark.slow
def test_what_is_not_an_imagenet_choice_is_refused(options, message):
    with pytest.raises(JastrowError, match=message):
        ImageNet(**options).observe(TWO)


def test_a_checkpoint_loads_whole_or_not_at_all(tmp_path):
    state = timm.create_model("resnet10t", num_classes=3).state_dict()
    torch.save(state, tmp_path / "whole.pt")
    assert (
        Classifier(model="resnet10t", weights=tmp_path / "whole.pt", negative=0, positive=2).observe(TWO).sizes["trial"]
        == 2
    )
    torch.save({key: value for key, value in state.items() if key != "layer1.0.conv1.weight"}, tmp_path / "part.pt")
    with pytest.raises(JastrowError, match=r"layer1\.0\.conv1"):
        Classifier(model="resnet10t", weights=tmp_path / "part.pt", negative=0, positive=2).observe(TWO)


class Squashes(torch.nn.Module):
    def forward(self, x):
        return torch.sigmoid(x).squeeze(1)


@pytest.mark.parametrize(("outputs", "last"), [(1, None), (1, Squashes()), (2, None), (2, torch.nn.Softmax(1))])
def test_a_classifier_with_any_head_and_its_preprocessing(outputs, last):
    body = tiny.convnet(outputs)
    logits = body((torch.tensor(TWO["image"].values).permute(0, 3, 1, 2) / 255 - 0.2) / 0.1).detach()
    observer = Classifier(model=torch.nn.Sequential(body, *[last] * bool(last)), size=64, mean=0.2, std=0.1)
    np.testing.assert_allclose(
        observer.observe(TWO)["p"], logits.sigmoid()[:, 0] if outputs == 1 else logits.softmax(1)[:, 1], atol=1e-5
    )


def test_sampled_responses_follow_p_and_the_seed():
    observer = Classifier(model=tiny.convnet(), size=64, repeats=2000)
    trials = jastrow.trials(observer.observe(TWO))
    means = trials.groupby("stimulus")[["response", "p"]].mean()
    np.testing.assert_allclose(means["response"], means["p"], atol=0.04)
    assert (observer.replace(seed=1).observe(TWO)["response"] != trials["response"]).any()


def test_a_grating_is_never_cropped_or_squeezed():
    grating = jastrow.make(Skye(hue=0, width=5, setting="black-top"))["image"].values
    assert (Framing(224, 0.875)(grating) == grating).all()
    padded = Framing(224, 0.875, fixed=True)(grating)[0]
    assert padded.shape == (224, 224, 3) and (padded != padded[0, 0]).any((1, 2)).sum() == 64


def test_activations_are_those_of_the_plain_module():
    model, images = tiny.convnet(), TWO["image"].values
    model.early[1].running_mean += 1
    x = torch.tensor(images).permute(0, 3, 1, 2) / 255
    network = TorchNetwork(model, Framing(mean=(0,) * 3, std=(1,) * 3))
    assert network.backbone.anatomy.tuned and network.layers == ["early", "late"]
    # A folded convolution, a norm whose output a ReLU overwrites, and a whole stage.
    for layer, part in {"early.0": model.early[0], "early.1": model.early[:2], "late": model[:2]}.items():
        np.testing.assert_allclose(network.activations(images, [layer])[layer], part(x).detach(), atol=1e-5)


def test_ridge_matches_scikit_learn():
    from sklearn.linear_model import RidgeCV

    random = np.random.default_rng(0)
    for features in (5, 60):
        x = random.normal(size=(30, features))
        y = x[:, :2] + random.normal(size=(30, 2))
        ridge = Ridge(x)
        theirs = RidgeCV(PENALTIES * ridge.power.sum(), alpha_per_target=True).fit(x / ridge.scale, y)
        weights = ridge.solve(y)
        np.testing.assert_allclose(x @ weights[:-1] + weights[-1], theirs.predict(x / ridge.scale), atol=1e-6)


@pytest.mark.slow
def test_a_readout_reads_real_tilt():
    training = jastrow.make(Skye(series="training", per_level=20, test=0, level_step=0.25, hue=0))
    tilted = jastrow.make(Skye(hue=0, width=5, setting="black-top", diamonds="none", tilt=[-1, 0.3, 1.5]))
    readout = Readout(model="resnet18.a1_in1k:layer1", pooling="4x14", training=training, target="tilt")
    trained = readout.train(training, "tilt")
    readout = readout.replace(trained=trained)
    responses = readout.observe(tilted)
    assert trained["held_out"].item() == 40 and trained["score"].item() > 0.99
    np.testing.assert_allclose(responses["reading"], [-1, 0.3, 1.5], atol=0.05)
    np.testing.assert_allclose(responses["p"], special.ndtr(responses["reading"] / trained["error"].item()))
    (network,) = readout.networks().values()
    np.testing.assert_allclose(network.answers(tilted["image"].values), responses["p"], atol=1e-4)


def test_cross_validation_never_trains_on_the_answered_level():
    """Seed 0's labels are reversed. A head that had seen them would follow them."""
    liar = STIMULI.assign_coords(label=STIMULI["label"].where(STIMULI["seed"] != 0, 1 - STIMULI["label"]))
    liar["image"][:5, :32, :32, 0] = 255 - liar["image"][:5, :32, :32, 0]
    options = {
        "model": "pixels",
        "pooling": "2x2",
        "training": liar,
        "target": "label",
        "train_where": {"alpha": [0, 1]},
    }
    answers = Readout(cross_validate="seed", **options).observe(liar)
    honest = Readout(**options | {"train_where": {"alpha": [0, 1], "seed": [1, 2, 3]}}, cross_validate="seed").observe(
        liar
    )
    np.testing.assert_allclose(answers["reading"][:5], honest["reading"][:5])
    assert not np.allclose(answers["reading"][5:], honest["reading"][5:])


def test_fine_tuning_learns_and_its_weights_load_as_a_classifier(tmp_path):
    from jastrow_observers.commands import weights

    options = {"model": tiny.convnet(), "size": 64, "mean": 0.5, "std": 0.5}
    learner = Finetuned(
        **options, training=STIMULI, target="label", hold_out="seed", epochs=30, train_batch=5, learning_rate=0.02
    )
    trained = learner.train(STIMULI, "label")
    assert (
        trained["score"].item() >= 0.9
        and trained["held_out"].item() == 5
        and trained["train_loss"][0, -1] < trained["train_loss"][0, 0]
    )
    jastrow.save(trained, tmp_path / "t.nc")
    weights(tmp_path / "t.nc", tmp_path)
    loaded = Classifier(**options, weights=next(tmp_path.glob("*.safetensors"))).observe(STIMULI)
    np.testing.assert_allclose(loaded["p"], learner.replace(trained=trained).observe(STIMULI)["p"], atol=1e-5)
    idle = learner.replace(epochs=1, learning_rate=1e-9)
    assert "did not learn" in jastrow.notices(idle.learned())[0]


def test_what_would_train_wrongly_is_refused():
    misspelt = STIMULI.assign_coords(split=("stimulus", ["train", "val"] * 10))
    with pytest.raises(JastrowError, match="has the value 'val'"):
        Readout(model="pixels", training=misspelt, target="label").learned()
    with pytest.raises(JastrowError, match="ends in Softmax"):
        Finetuned(
            model=torch.nn.Sequential(*tiny.convnet(), torch.nn.Softmax(1)), training=STIMULI, target="label"
        ).learned()


def test_a_users_module_is_hashed_and_randomised_whole():
    model = tiny.convnet()
    model.register_parameter("position", torch.nn.Parameter(torch.ones(3)))
    model.gain = torch.tensor(3.0)
    observer = Classifier(model=model, size=64)
    before, model.gain = observer.fingerprint(), torch.tensor(-3.0)
    assert observer.fingerprint() != before
    (network,) = observer.replace(weights="random").networks().values()
    assert (network.module.position != 1).all() and (model.position == 1).all()


def test_half_precision_is_an_option_that_provenance_records():
    full = Classifier(model=tiny.convnet(), size=64)
    responses = [observer.observe(STIMULI) for observer in (full, full.replace(precision="bf16"))]
    assert [jastrow.provenance(each)["options"]["precision"] for each in responses] == ["fp32", "bf16"]
    assert 0 < abs(responses[0]["p"] - responses[1]["p"]).max() < 0.01
    learner = Finetuned(
        model=tiny.convnet(), size=64, training=STIMULI, target="label", epochs=1, device="cpu", threads=1
    )
    assert list(jastrow.provenance(learner.observe(TWO))["training"].values()) == [
        {"device": "cpu", "precision": "fp32", "threads": 1}
    ]


def test_a_checkpoint_may_be_larger_than_a_trial_file(tmp_path):
    with (large := tmp_path / "large").open("wb") as file:
        file.truncate(5 * 10**9)
    Classifier(model="resnet18", weights=large).preflight()
    with pytest.raises(JastrowError, match="over the limit of 2 GB"):
        Human(files=large).preflight()


def test_training_does_not_depend_on_a_workers_threads():
    learner, before = (
        Finetuned(model="resnet10t", weights="random", size=32, training=STIMULI, target="label", epochs=2),
        torch.get_num_threads(),
    )
    tables = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        tables.append(learner.learned())
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    (weights,) = (name for name in tables[0] if name.startswith("weights"))
    assert tables[0][weights].equals(tables[1][weights])
