"""Time the face model beside SciPy, scikit-image and scikit-learn: `python -m benchmarks.faces [DIR]`.

With no DIR, four rendered actors stand in for photographs, so that both sides warp and blend their morphs.
The script takes minutes for each actor.
"""

import copy
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage, signal
from skimage.registration import optical_flow_tvl1
from skimage.transform import resize
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from jbp import models, vision
from jbp.models.face_model import model as settings
from jbp.models.face_model.humans import CONTINUA, LEVELS
from jbp.vision import gabor
from jbp.vision.morphs import SHRINK, local_contrast

SUBJECTS = 50
ANGLES = np.pi * np.arange(gabor.ORIENTATIONS) / gabor.ORIENTATIONS
KERNELS = [[gabor.gabor_kernel(w, angle).astype(np.complex64) for angle in ANGLES] for w in gabor.WAVELENGTHS]


def gabor_by_fft(image: np.ndarray) -> np.ndarray:
    image = (image - image.mean()) / image.std()
    points = np.ix_(*map(gabor.grid_points, image.shape, gabor.GRID, strict=True))
    responses = []
    for scale in KERNELS:
        padded = np.pad(image, len(scale[0]) // 2, "symmetric")
        responses += [signal.fftconvolve(padded, kernel, "valid")[points] for kernel in scale]
    return np.abs(responses).ravel()


def jets_by_fft(image: np.ndarray) -> np.ndarray:
    magnitudes = gabor_by_fft(image).reshape(len(KERNELS), len(ANGLES), -1)
    norms = np.linalg.norm(magnitudes, axis=1, keepdims=True)
    return (magnitudes / (norms + norms.mean(-1, keepdims=True))).ravel()


def morph_by_skimage(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    a, b = local_contrast(first), local_contrast(second)
    forth, back = (
        optical_flow_tvl1(*pair, attachment=12, num_warp=5, num_iter=8) for pair in ((a, b), (b, a))
    )

    def sampled(image: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(image, np.indices(image.shape) + offsets, order=1, mode="nearest")

    def moved(image: np.ndarray, flow: np.ndarray, share: float) -> np.ndarray:
        source = -share * flow
        for _ in range(3):
            source = -share * np.array([sampled(part, source) for part in flow])
        return sampled(image, SHRINK * np.array([resize(part, image.shape, mode="edge") for part in source]))

    return [(1 - t) * moved(first, forth, t) + t * moved(second, back, 1 - t) for t in np.array(LEVELS) / 100]


def one_subject(scores: np.ndarray, labels: np.ndarray, seed: int) -> MLPClassifier:
    rng = np.random.default_rng(seed)
    pools = [rng.permutation(np.flatnonzero(labels == emotion)) for emotion in vision.EMOTIONS]
    count = min(7, *(len(pool) - 1 for pool in pools))
    taught, held = np.concatenate([p[:count] for p in pools]), np.concatenate([p[count:] for p in pools])
    rule = {"learning_rate_init": settings.RATE, "momentum": settings.MOMENTUM, "alpha": settings.DECAY}
    network = MLPClassifier(
        (), solver="sgd", batch_size=1, nesterovs_momentum=False, random_state=seed, **rule
    )
    best, lowest, best_epoch = network, np.inf, 0
    for epoch in range(settings.EPOCHS):
        network.partial_fit(scores[taught], labels[taught], classes=vision.EMOTIONS)
        error = -np.log(network.predict_proba(scores[held])[labels[held, None] == network.classes_]).mean()
        if error < lowest:
            best, lowest, best_epoch = copy.deepcopy(network), error, epoch
        if epoch - best_epoch >= settings.PATIENCE:
            break
    return best


def megamix_by_script(faces: vision.Faces) -> tuple[np.ndarray, float]:
    """Response time by morph level, and the seconds spent in training. It leaves out the other read-outs."""
    features, times, training = np.array([jets_by_fft(image) for image in faces.images]), [], 0.0
    for actor in faces.actor_names:
        seen, ends = faces.actors != actor, faces.prototypes(actor)
        scaler = StandardScaler().fit(features[seen])
        pca = PCA(min(50, seen.sum() - 1), svd_solver="full").fit(scaler.transform(features[seen]))
        morphs = [
            m for a, b in CONTINUA.values() for m in morph_by_skimage(*faces.images[[ends[a], ends[b]]])
        ]
        shown = np.array([jets_by_fft(image.astype(np.float32)) for image in morphs])
        scores, tests = (
            pca.transform(scaler.transform(x)) / pca.explained_variance_.mean() ** 0.5
            for x in (features[seen], shown)
        )
        seconds, subjects = timed(
            lambda s=scores, e=faces.emotions[seen]: [one_subject(s, e, k) for k in range(SUBJECTS)]
        )
        training += seconds
        times += [1 - subject.predict_proba(tests).max(1) for subject in subjects]
    return np.reshape(times, (-1, len(LEVELS))).mean(0), training


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def main(folder: str | None = None) -> None:
    faces = vision.read_faces(folder) if folder else replace(vision.render_faces(4), poses=None)

    def with_jbp() -> Any:
        study = models.megamix(faces, subjects=SUBJECTS)
        return study.response_time.mean(["actor", "subject", "continuum"]).values, study.findings

    fast, (ours, _) = timed(with_jbp)  # the first call, so compilation counts
    slow, (theirs, training) = timed(lambda: megamix_by_script(faces))
    print(f"Megamix on {faces.name}: script {slow:.0f} s ({training:.0f} s of it training), jbp {fast:.1f} s")
    print(f"  ratio {slow / fast:.1f}; response times {theirs.round(2)} and {ours.round(2)}")

    images = faces.images[:32]
    slow, expected = timed(lambda: np.array([gabor_by_fft(image) for image in images]))
    fast, actual = timed(lambda: vision.gabor_magnitudes(images).reshape(len(images), -1))
    each = 1000 / len(images)
    print(f"Gabor: fftconvolve {slow * each:.0f} ms an image, jbp {fast * each:.1f}, ratio {slow / fast:.0f}")
    if not (np.allclose(actual, expected, atol=1e-4) and np.allclose(ours, theirs, atol=0.05)):
        sys.exit("The two sides' results differ.")


if __name__ == "__main__":
    main(*sys.argv[1:])
