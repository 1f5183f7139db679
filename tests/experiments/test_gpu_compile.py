from importlib.util import find_spec

import pytest

from experiments.speed.kernels import Cost, cost_of

HLO = """HloModule step

%update (all: f32[10,100], row: f32[4,100], at: s32[]) -> f32[10,100] {
  %all = f32[10,100]{1,0} parameter(0)
  %rows = f32[4,100]{1,0} parameter(1)
  %at = s32[] parameter(2)
  %row = f32[1,100]{1,0} slice(%rows), slice={[0:1], [0:100]}
  ROOT %new = f32[10,100]{1,0} dynamic-update-slice(%all, %row, %at)
}

%body (state: (f32[10,100], f32[4,100], s32[])) -> (f32[10,100]) {
  %state = (f32[10,100]{1,0}, f32[4,100]{1,0}, s32[]) parameter(0)
  %a = f32[10,100]{1,0} get-tuple-element(%state), index=0
  ROOT %b = f32[10,100]{1,0} fusion(%a, %a, %a), kind=kLoop, calls=%update
}

ENTRY %main (x: bf16[8,8]) -> bf16[8,8] {
  %x = bf16[8,8]{1,0} parameter(0)
  %loop = (f32[10,100]{1,0}) while(%x), body=%body, backend_config={"known_trip_count":{"n":"3"}}
  ROOT %y = bf16[8,8]{1,0} copy(%x)
}
"""


def test_loops_count_by_their_trips_and_fusions_by_what_they_touch():
    assert cost_of(HLO) == Cost(kernels=3 + 1, bytes=3 * (400 + 400 + 4) + 2 * 128)
    assert Cost(1000, 3 * 10**9).seconds == pytest.approx(3e-3)
    with pytest.raises(ValueError, match="asks its host"):
        cost_of(HLO.replace("known_trip_count", "other"))


@pytest.mark.slow
def test_the_small_case_compiles_for_an_h100_or_names_the_extra(python, tmp_path):
    result = python("-m", "experiments.gpu_compile", "--out", tmp_path, "--cases", "small")
    if not find_spec("jax_cuda13_plugin"):
        assert result.returncode == 1
        assert '".[cuda]"' in result.stderr
        return
    assert result.returncode == 0, result.stderr
    train, forecast = (
        (tmp_path / f"small.{task}.hlo").read_text() for task in ("train", "forecast")
    )
    assert "bf16[" in train
    assert cost_of(forecast).kernels < cost_of(train).kernels < 520
