import numpy as np
import pytest
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from jbp import vision
from jbp.vision import gabor
from jbp.vision.flow import optical_flow

IMAGE = np.random.default_rng(0).uniform(size=(292, 240))


def test_gabor_magnitudes_equal_direct_convolution():
    magnitudes = vision.gabor_magnitudes(IMAGE)
    assert magnitudes.shape == (5, 8, 35, 29) and magnitudes.size == 40_600
    rows, columns = gabor.grid_points(292, 35), gabor.grid_points(240, 29)
    for scale, wavelength in enumerate(gabor.WAVELENGTHS):
        reach = int(np.ceil(3 * 0.56 * wavelength))
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        window = np.exp(-(x**2 + y**2) / (2 * (0.56 * wavelength) ** 2))
        padded = np.pad((IMAGE - IMAGE.mean()) / IMAGE.std(), reach, "symmetric")
        for orientation in range(8):
            angle = np.pi * orientation / 8
            wave = np.exp(2j * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength)
            kernel = window / window.sum() * (wave - np.average(wave, weights=window))
            np.testing.assert_allclose(vision.gabor_kernel(wavelength, angle), kernel, atol=1e-12)
            for r, c in [(0, 0), (17, 3), (34, 28)]:
                patch = padded[rows[r] :, columns[c] :][: len(kernel), : len(kernel)]
                expected = abs((patch * kernel[::-1, ::-1]).sum())
                assert magnitudes[scale, orientation, r, c] == pytest.approx(expected, abs=2e-6)


def test_gabor_magnitudes_ignore_brightness_contrast_and_other_images():
    batch = vision.gabor_magnitudes(np.array([IMAGE.T.reshape(292, 240)] * 9 + [0.3 * IMAGE + 0.5]))
    np.testing.assert_allclose(batch[9], vision.gabor_magnitudes(IMAGE), atol=2e-6)


def test_components_are_scikit_learns_on_z_scores():
    rng = np.random.default_rng(0)
    seen, new = np.split(rng.normal(size=(25, 300)) * rng.uniform(1, 9, 300) + 5, [20])
    scaler = StandardScaler().fit(seen)
    expected = PCA(6, svd_solver="full").fit(scaler.transform(seen)).transform(scaler.transform(new))
    fitted = vision.fit_components(seen, 6)
    np.testing.assert_allclose(
        abs(fitted.project(new)) * fitted.variances.mean() ** 0.5, abs(expected), atol=1e-3
    )
    assert len(vision.fit_components(seen, 50).axes) == 19


@pytest.mark.slow
def test_optical_flow_finds_a_known_shift():
    texture = ndimage.gaussian_filter(IMAGE[:97, :80], 2).astype(np.float32)
    texture = 0.15 * (texture - texture.mean()) / texture.std()
    flow = optical_flow(texture, ndimage.shift(texture, (4.5, -3), mode="nearest"))
    np.testing.assert_allclose(np.median(flow, (1, 2)), [4.5, -3], atol=0.2)


def test_a_half_way_morph_has_one_mouth_where_a_dissolve_has_two():
    y, x = np.indices((292, 240))

    def mouth(height):
        return (0.7 - 0.6 * np.exp(-(((y - height) / 5) ** 2) - ((x - 120) / 50) ** 4)).astype(np.float32)

    ends, half = np.split(vision.morph(mouth(207), mouth(223), [0, 1, 0.5]), [2])
    np.testing.assert_allclose(ends, [mouth(207), mouth(223)], atol=1e-6)
    assert abs(half[0] - mouth(215)).max() < 0.15 < 0.5 < abs(ends.mean(0) - mouth(215)).max()


def test_rendered_actors_depend_on_the_seed_and_their_number_alone(rendered):
    np.testing.assert_array_equal(vision.render_faces(2).images, rendered.images[:12])
    assert not np.array_equal(vision.render_faces(1, seed=1).images, rendered.images[:6])
    assert len({pose for _, pose in rendered.poses}) == len(rendered.images)


@pytest.mark.parametrize(
    ("action", "top", "bottom"), [("outer_brow", 0, 90), ("stare", 55, 120), ("jaw", 120, 292)]
)
def test_an_action_unit_moves_its_own_part_of_the_face(action, top, bottom):
    rest, moved = (vision.render_face(vision.Looks(), vision.Pose(**{action: level})) for level in (0, 1))
    rows = np.flatnonzero((abs(moved - rest) > 0.1).any(1))
    assert len(rows) > 10 and top <= rows[0] and rows[-1] <= bottom


@pytest.mark.slow
def test_both_back_ends_draw_the_same_face(rendered, force_plan):
    force_plan("vmap")
    np.testing.assert_allclose(vision.render_face(*rendered.poses[0]), rendered.images[0], atol=1e-4)


def test_rendered_morphs_blend_action_units(rendered):
    (looks, a), (_, b) = rendered.poses[:2]
    expected = vision.render_face(looks, vision.Pose(*(0.7 * x + 0.3 * y for x, y in zip(a, b, strict=True))))
    np.testing.assert_allclose(rendered.morph(0, 1, [0.3])[0], expected, atol=1e-3)


def test_jets_are_magnitudes_over_their_norm_plus_its_mean(rendered):
    magnitudes = vision.gabor_magnitudes(rendered.images[0]).astype(float)
    norms = np.linalg.norm(magnitudes, axis=1, keepdims=True)
    expected = magnitudes / (norms + norms.mean((2, 3), keepdims=True))
    np.testing.assert_allclose(vision.gabor_jets(rendered.images[0]), expected.ravel(), atol=1e-6)
