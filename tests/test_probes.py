import numpy as np
import pytest
import timm
import torch
from scipy.spatial.distance import cdist, pdist, squareform

import jastrow
import tiny
from jastrow import JastrowError
from jastrow.engine.reading import read
from jastrow.testing import example_stimuli
from jastrow_observers import Classifier, Finetuned, ImageNet, Readout
from jastrow_probes import Depth, GradCam, Permutation, Rdm
from jastrow_probes.distances import BLOCK, distances
from jastrow_stimuli import Skye

STIMULI = example_stimuli()
PARTNERS = STIMULI.assign(image=STIMULI["image"] // 2).assign_coords(match=("stimulus", STIMULI["stimulus"].values))
PARTNERS = PARTNERS.assign_coords(stimulus=[f"dim-{name}" for name in STIMULI["stimulus"].values]).isel(
    stimulus=slice(None, None, -1)
)
SMALL = Classifier(model=tiny.convnet(), size=64)


def inputs(network, images):
    x = torch.tensor(network.prepare(images)).permute(0, 3, 1, 2) / 255
    return (x - torch.tensor(network.framing.mean).view(3, 1, 1)) / torch.tensor(network.framing.std).view(3, 1, 1)


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "google/vit-base-patch16-224"])
@pytest.mark.slow
def test_gradcam_matches_the_grad_cam_package(name):
    import cv2
    import transformers
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    stimuli = jastrow.make(Skye(hue=[0, 120, 240], width=8, setting="black-top", bars=4)).isel(x=slice(320))
    observer = ImageNet(model=name, negative=611, positive=794)
    ours, (network,) = GradCam().probe(observer, stimuli).squeeze("observer"), observer.networks().values()
    if "vit" in name:
        model = transformers.AutoModelForImageClassification.from_pretrained(name)
        layer = [part for key, part in model.named_modules() if key.endswith("layernorm_before")][-1]
        model.register_forward_hook(lambda _module, _inputs, output: output.logits)
        peer = GradCAM(model, [layer], lambda tokens: tokens[:, 1:].unflatten(1, (14, 14)).permute(0, 3, 1, 2))
    else:
        model = timm.create_model(name, pretrained=True)
        peer = GradCAM(model, [model.layer4])
    theirs = peer(
        inputs(network, stimuli["image"].values), [ClassifierOutputTarget((611, 794)[i]) for i in ours["target"].values]
    )
    for own, other in zip(ours["map"].values, theirs, strict=True):
        assert np.corrcoef(cv2.resize(own, (224, 224)).ravel(), other.ravel())[0, 1] > 0.999


def test_each_image_gets_its_own_target():
    (network,) = SMALL.networks().values()
    images = STIMULI["image"].values[:2]
    mixed = network.gradients(images, "late", [0, 1]).gradients
    np.testing.assert_allclose(mixed[1], network.gradients(images[1:], "late", [1]).gradients[0], atol=1e-7)
    assert not np.allclose(mixed[0], mixed[1], atol=1e-7)


def test_the_share_of_a_map_on_a_feature():
    """The network sees only a bright corner, which is all that its partner lacks."""
    model = torch.nn.Sequential(
        torch.nn.AvgPool2d(8), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 1)
    )
    model[3].weight.data[:] = 1
    stimuli, without = (each.assign(image=0 * each["image"]) for each in (STIMULI, PARTNERS))
    stimuli["image"][:, :16, :32] = 255
    maps = GradCam(layer="0", target="positive", without=without).probe(
        Classifier(model=model, size=64, mean=0, std=1), stimuli
    )
    assert np.allclose(maps["share_on_feature"], 1) and np.allclose(maps["feature_area"], 1 / 8)


@pytest.mark.parametrize("metric", ["euclidean", "correlation", "cosine"])
def test_rdms_match_rsatoolbox(metric):
    import rsatoolbox

    (network,) = SMALL.networks().values()
    ours, theirs = Rdm(metric=metric, pooling="none").probe(SMALL, STIMULI).squeeze("observer"), []
    for depth, values in enumerate(network.activations(STIMULI["image"].values, network.layers).values()):
        flat = values.reshape(20, -1).astype(float)
        rdm = ours["rdm"].values[depth] ** 2 / flat.shape[1] if metric == "euclidean" else ours["rdm"].values[depth]
        if metric == "cosine":
            theirs.append(rsatoolbox.rdm.RDMs(pdist(flat, "cosine")))
        else:
            theirs.append(rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(flat), metric))
        np.testing.assert_allclose(rdm, squareform(theirs[-1].dissimilarities[0]), rtol=1e-5, atol=1e-7)
    assert ours["similarity"].values[0, 0, 1] == pytest.approx(
        rsatoolbox.rdm.compare(*theirs, "spearman").item(), abs=1e-5
    )


@pytest.mark.parametrize("metric", ["euclidean", "correlation", "cosine"])
def test_distances_between_near_neighbours_match_scipy(metric):
    random = np.random.default_rng(0)
    rows = (10 * random.random(2 * BLOCK + 7) + 0.01 * random.random((9, 2 * BLOCK + 7))).astype(np.float32)
    np.testing.assert_allclose(distances(rows, None, metric), cdist(rows, rows, metric), rtol=1e-6, atol=1e-13)
    np.testing.assert_allclose(distances(rows[:4], rows[4:], metric), cdist(rows[:4], rows[4:], metric), rtol=1e-6)


def test_pairs_are_joined_by_id():
    """On raw pixels the distances can be worked out by hand. The partners are in reverse order."""
    pixels = Readout(model="pixels", mean=0, std=1, training=STIMULI, target="label")
    own = STIMULI["image"].values.reshape(20, -1).astype(float)
    expected = np.linalg.norm(own[:, None] // 2 - own, axis=2) / 255
    depth = Depth(matches=PARTNERS, labels=STIMULI).probe(pixels, STIMULI)
    np.testing.assert_allclose(depth["distance"].squeeze(), np.diag(expected), rtol=1e-5)
    assert depth["right"].mean() > 0.8 and depth["map"].sizes["stimulus"] == 20
    cross = Rdm(matches=PARTNERS, labels=STIMULI, level="alpha", pooling="none").probe(pixels, STIMULI)["cross_rdm"]
    np.testing.assert_allclose(cross.squeeze(), expected.reshape(4, 5, 4, 5).mean((0, 2)), rtol=1e-5)


@pytest.mark.slow
def test_shuffled_labels_are_significant_only_by_chance():
    def p(labels, test):
        training = STIMULI.assign_coords(label=("stimulus", labels))
        readout = Readout(model="pixels", pooling="4x4", training=training, target="label")
        return Permutation(labels=test, shuffles=99, batch=20).probe(readout, test)["p"].item()

    assert p(STIMULI["label"].values, STIMULI) <= 0.05
    random = np.random.default_rng(0)
    assert np.mean([p(random.permutation(STIMULI["label"].values), STIMULI) <= 0.05 for _ in range(60)]) <= 0.1


@pytest.mark.slow
def test_a_fine_tuned_network_is_really_retrained():
    learner = Finetuned(
        model=tiny.convnet(), size=64, training=STIMULI, target="label", epochs=8, train_batch=5, learning_rate=0.03
    )
    learner = learner.replace(trained=learner.learned())
    result = Permutation(labels=STIMULI, shuffles=4).probe(learner, STIMULI)
    assert result["retrained"].item() and len(set(result["null"].values[0])) > 1
    assert (
        result["null"].values[0, 2]
        == Permutation(labels=STIMULI, shuffles=1, first=2).probe(learner, STIMULI)["null"].item()
    )
    with pytest.raises(JastrowError, match="cannot be trained again"):
        Permutation(labels=STIMULI).probe(SMALL, STIMULI)


@pytest.mark.parametrize("model", read("skye-paper").steps["observers.trained"].component.model)
@pytest.mark.slow
def test_the_skye_architectures_train_and_pass_through_every_probe(model):
    stimuli = STIMULI.isel(stimulus=[0, 1, 3, 4])
    learner = Finetuned(
        model=model, weights="random", size=64, training=stimuli, target="label", epochs=1, learning_rate=1e-5
    )
    learner = learner.replace(trained=learner.learned())
    assert np.isfinite(learner.trained["train_loss"]).all()
    ((name, network),) = learner.networks().items()
    probes = {
        "map": GradCam(without=PARTNERS),
        "cross_rdm": Rdm(matches=PARTNERS, labels=stimuli, level="alpha"),
        "distance": Depth(matches=PARTNERS),
        "shuffled_answer": Permutation(labels=stimuli, shuffles=1),
    }
    for variable, probe in probes.items():
        assert np.isfinite(probe.examine(name, network, stimuli)[variable]).all()
    assert (
        len(network.layers) >= 4
        and network.gradients(stimuli["image"].values, network.focus, None).gradients.shape[2] > 1
    )


def test_the_correlation_rdm_of_pixels_is_that_of_the_pixels():
    grey = np.random.default_rng(0).integers(0, 256, (20, 64, 64, 1), np.uint8).repeat(3, -1)
    stimuli = STIMULI.assign(image=STIMULI["image"].copy(data=grey))
    table = Rdm(metric="correlation", pooling="none").probe(
        Readout(model="pixels", training=stimuli, target="label"), stimuli
    )
    np.testing.assert_allclose(table["rdm"].squeeze(), 1 - np.corrcoef(grey.reshape(20, -1)), atol=1e-4)


def test_a_map_that_ignores_a_feature_has_the_same_share_without_it():
    """The network sees only a red corner. The feature is a green patch in it."""
    model = torch.nn.Sequential(
        torch.nn.AvgPool2d(8), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 1)
    )
    model[3].weight.data[:] = torch.tensor([1.0, 0, 0])
    stimuli, without = (each.assign(image=0 * each["image"]) for each in (STIMULI, PARTNERS))
    stimuli["image"][:, :16, :32, 0] = without["image"][:, :16, :32, 0] = stimuli["image"][:, :16, :16, 1] = 255
    maps = GradCam(layer="0", target="positive", without=without).probe(
        Classifier(model=model, size=64, mean=0, std=1), stimuli
    )
    assert np.allclose(maps["share_on_feature"], 0.5) and np.allclose(maps["share_without"], 0.5)
    assert np.allclose(maps["feature_area"], 1 / 16)
