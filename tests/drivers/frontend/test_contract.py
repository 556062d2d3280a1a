"""What is refused, on every call, by every driver."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from kinesight import frontend
from kinesight.frontend import ContractError, Named, TrackKLTOptions
from tests.frontend.scenes import disparity_frame, texture

IMAGE = texture(40, 36)[None]
SEEDS = np.int32([[(20, 20), (5, 5)]])
INPUTS = {
    "feature_histogram": {"input_image": IMAGE},
    "grider_fast": {"input_image": IMAGE},
    "track_descriptor": {"input_image": IMAGE},
    "track_klt": {"prev_image": IMAGE, "cur_image": IMAGE, "input_points": SEEDS},
    "metoak_depth": disparity_frame(),
}
BAD_OPTIONS = {
    "feature_histogram": {
        "debug": [-1, 3],
        "num_buffers": [-1],
        "batch_size": [0, 65],
        "input_name": ["", None],
        "output_name": ["input_image"],
        "threshold": [30],
    },
    "grider_fast": {
        "threshold": [-1, 256, 30.0, "30", True, None, [30]],
        "max_features": [0, 10**9],
        "grid_x": [0, 2**31],
        "grid_y": [0],
        "min_px_dist": [-1],
        "max_feature": [5],
    },
    "track_descriptor": {
        "descriptor_words": [7, 16],
        "descriptors_output_name": ["output_features"],
    },
    "track_klt": {
        "win_half": [0, 16],
        "max_level": [-1, 5],
        "max_iters": [0, 10**9],
        "num_points": [0],
        "fast_threshold": [256],
        "detect_new_features": [0.5, "yes"],
        "publish_error": [1, "no"],
        "require_convergence": [None],
        "error_threshold": [-0.5, -2, 255.1, np.nan, np.inf, True],
        "min_eig_threshold": [-1e-9, np.nan, np.inf],
        "cur_image_name": ["prev_image"],
        "output_error_name": ["", "output_points"],
    },
    "metoak_depth": {"batch_size": [1], "element_name": [5]},
}


def call(driver, node, *inputs, **options):
    return getattr(frontend, node)(*inputs, driver=driver, **options)


@pytest.mark.parametrize("node", BAD_OPTIONS)
def test_bad_options_are_named(driver, node):
    call(driver, node, *INPUTS[node].values(), debug=0)
    for name, values in BAD_OPTIONS[node].items():
        for value in values:
            with pytest.raises(ContractError, match=f"{node}: .*{name}"):
                call(driver, node, *INPUTS[node].values(), **{name: value})


def test_a_remembered_option_does_not_let_its_equal_of_another_type_in(driver):
    call(driver, "grider_fast", IMAGE, threshold=1)
    call(driver, "grider_fast", IMAGE, threshold=np.uint8(1))
    for value in (1.0, True):
        with pytest.raises(ContractError, match="threshold"):
            call(driver, "grider_fast", IMAGE, threshold=value)


@pytest.mark.parametrize("node", INPUTS)
def test_each_input_is_checked_after_a_good_call(driver, node):
    good = INPUTS[node]
    call(driver, node, *good.values())
    for name, array in good.items():
        wrong = [array.astype(np.int8), array.astype(np.float64), array[None], array[0]]
        wrong += [array.tolist(), None, Named("other", array), array[:0]]
        if array.itemsize > 1:
            wrong.append(array.astype(array.dtype.newbyteorder()))
        for value in wrong:
            with pytest.raises(ContractError, match=node):
                call(driver, node, *{**good, name: value}.values())
    for inputs in ([*good.values()][:-1], [*good.values(), IMAGE]):
        with pytest.raises(ContractError, match=r"missing|ordered inputs"):
            call(driver, node, *inputs)


@pytest.mark.parametrize("node", INPUTS)
def test_names_are_optional(driver, node):
    plain = call(driver, node, *INPUTS[node].values())
    named = [Named(name, array) for name, array in INPUTS[node].items()]
    np.testing.assert_equal(call(driver, node, *named), plain)
    np.testing.assert_equal(call(driver, node, *[Named("", a) for _, a in named]), plain)


def test_names_follow_the_options_and_never_reorder(driver):
    swapped = Named("cur_image", IMAGE), Named("prev_image", IMAGE), SEEDS
    with pytest.raises(ContractError, match="input 0 is 'prev_image', not 'cur_image'"):
        call(driver, "track_klt", *swapped)
    names = {"prev_image_name": "cur_image", "cur_image_name": "prev_image"}
    assert call(driver, "track_klt", *swapped, **names)[1].all()


def test_sizes_must_agree_with_each_other_and_with_given_options(driver):
    with pytest.raises(ContractError, match=r"cur_image must be uint8 \[1, 36, 40\], not uint8"):
        call(driver, "track_klt", IMAGE, IMAGE[:, 1:], SEEDS)
    with pytest.raises(ContractError, match=r"input_points must be int32 \[1, 3, 2\]"):
        call(driver, "track_klt", IMAGE, IMAGE, SEEDS, num_points=3)
    with pytest.raises(ContractError, match=r"must be uint8 \[2, 18, 40\]"):
        call(driver, "grider_fast", IMAGE, batch_size=2, height=18)


@pytest.mark.parametrize(
    ("kind", "least", "most", "more"),
    [
        (frontend.FeatureHistogramOptions, (1, 1), (4096, 4096), {}),
        (frontend.GriderFastOptions, (7, 7), (4096, 4096), {}),
        (frontend.TrackDescriptorOptions, (31, 31), (2048, 2048), {}),
        (frontend.TrackKLTOptions, (7, 7), (4096, 4096), {"num_points": 1}),
        (frontend.MetoakDepthOptions, (8, 8), (2048, 1536), {}),
    ],
)
def test_size_limits(kind, least, most, more):
    step = 2 if kind is frontend.MetoakDepthOptions else 1
    for (width, height), beyond in ((least, -step), (most, step)):
        kind(width=width, height=height, **more)
        with pytest.raises(ContractError, match="width must be from"):
            kind(width=width + beyond, height=height, **more)
        with pytest.raises(ContractError, match="height must be from"):
            kind(width=width, height=height + beyond, **more)


@pytest.mark.parametrize("size", [(9, 8), (8, 9)])
def test_depth_needs_even_sides(size):
    with pytest.raises(ContractError, match="even"):
        frontend.MetoakDepthOptions(width=size[0], height=size[1])


@pytest.mark.parametrize(
    ("name", "values"),
    [("bf_mm_src", [each]) for each in (0, -1, np.inf, np.nan)]
    + [("proj_src", each) for each in ([0, 1, 1], [np.inf, 1, 1], [1, np.nan, 1], [1, 1, -np.inf])],
)
def test_calibration_must_be_usable(driver, name, values):
    with pytest.raises(ContractError, match=name):
        call(driver, "metoak_depth", *{**disparity_frame(), name: np.float32(values)}.values())


def test_a_view_past_its_storage_is_refused(driver):
    store = np.zeros(100, np.uint8)
    for strides in ((0, 10, 1), (0, -1, 1)):
        with pytest.raises(ContractError, match="outside its storage"):
            call(driver, "feature_histogram", as_strided(store, (1, 11, 10), strides))
    counts = call(driver, "feature_histogram", as_strided(store, (1, 10, 10), (0, 10, 1)))
    assert counts[0, 0] == 100


def test_a_driver_runs_options_that_were_made_once(driver):
    options = TrackKLTOptions(width=40, height=36, num_points=2, publish_error=True)
    names = [port.name for port in options.outputs]
    assert names == ["output_points", "output_status", "output_error"]
    outputs = driver.run(options, [IMAGE, IMAGE, SEEDS])
    assert [each.shape for each in outputs] == [port.shape for port in options.outputs]
    with pytest.raises(ContractError, match="3 ordered inputs"):
        driver.run(options, IMAGE)


def test_unpacking_reads_only_the_count():
    packed = np.int32([[1, 4, 5, 6, 9, 9, 9], [0, 9, 9, 9, 9, 9, 9]])
    assert [each.tolist() for each in frontend.unpack_features(packed)] == [[[4, 5, 6]], []]
    for wrong in (packed[0], packed[:, 1:], packed + 5, np.float32(packed)):
        with pytest.raises(ValueError, match="packed features"):
            frontend.unpack_features(wrong)


@pytest.mark.parametrize(
    "kind", ["FeatureHistogram", "GriderFast", "TrackDescriptor", "TrackKLT", "MetoakDepth"]
)
def test_options_can_be_assigned_one_by_one(kind):
    kind = getattr(frontend, f"{kind}Options")
    values = {"width": 40, "height": 36} | ({"num_points": 2} if kind is TrackKLTOptions else {})
    options = kind()
    with pytest.raises(ContractError, match="set width and height"):
        _ = options.inputs
    for name, value in values.items():
        setattr(options, name, np.int32(value))
    assert options == kind(**values)
    assert options.outputs == kind(**values).outputs
    with pytest.raises(ContractError, match="width must be from"):
        options.width = 0
    with pytest.raises(ContractError, match="unknown option 'widht'"):
        options.widht = 40


def test_a_driver_follows_options_that_change_between_runs(driver):
    options = TrackKLTOptions()
    options.width, options.height, options.num_points = 40, 36, 2
    assert len(driver.run(options, [IMAGE, IMAGE, SEEDS])) == 2
    options.publish_error = True
    assert len(driver.run(options, [IMAGE, IMAGE, SEEDS])) == 3
    options.error_threshold = -2.0
    with pytest.raises(ContractError, match="error_threshold"):
        driver.run(options, [IMAGE, IMAGE, SEEDS])
