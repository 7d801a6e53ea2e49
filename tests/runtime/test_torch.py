"""Public calls accept real PyTorch tensors, and work in a data loader's processes."""

import numpy as np
import pytest

import fhdgpu
from tests import pictures

torch = pytest.importorskip("torch")
PLACES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.bfloat16, torch.float32])
def test_tensors_come_back_as_tensors_where_they_lived(rng, place, dtype):
    masks = rng.random((2, 12, 10)) > 0.6
    tensor = torch.tensor(masks, device=place).to(dtype)
    for call in (
        lambda x: fhdgpu.force_histogram(x[0], x[1]),
        fhdgpu.pairwise_force_histograms,
        lambda x: fhdgpu.pairwise_relations([x[0], x[1]]).above,
        lambda x: fhdgpu.chi2_kernel(x[0], gamma=0.1),
        lambda x: fhdgpu.Index(x[0]).search(x[1], 3).distances,
        lambda x: fhdgpu.FHD(channel_axis=1, object="whole").transform(x[:, None]),
    ):
        result = call(tensor)
        assert (result.device, result.requires_grad) == (tensor.device, False)
        np.testing.assert_allclose(result.cpu().numpy(), call(masks), rtol=1e-5)


@pytest.mark.skipif("cuda" not in PLACES, reason="needs a GPU")
def test_work_is_ordered_on_the_callers_stream(rng):
    rows = rng.random((500, 2000), np.float32)
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(rows.shape, device="cuda")
        source = torch.tensor(rows, device="cuda")
        torch.cuda._sleep(200_000_000)
        result = (fhdgpu.chi2_distances(tensor.copy_(source)) * 1).cpu()
    np.testing.assert_allclose(result.numpy(), fhdgpu.chi2_distances(rows), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:This DataLoader")
def test_a_data_loader_describes_in_its_workers(rng):
    images, fhd = [pictures.specimen(rng) for _ in range(6)], fhdgpu.FHD()
    expected = fhd.transform(images)
    loader = torch.utils.data.DataLoader(images, batch_size=2, num_workers=2, collate_fn=fhd.transform)
    np.testing.assert_array_equal(np.concatenate(list(loader)), expected)
