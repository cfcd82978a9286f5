"""The plan suits the machine's accelerator, or the platform that is asked for."""

import pytest
from setup.index import NEW_PYTHONS, OLD_PYTHONS


@pytest.mark.parametrize(
    ("driver", "pci_device", "options", "expected"),
    [
        ("550.54.15", None, [], ["jax[cuda12]==0.6.2", "has an NVIDIA GPU"]),  # the plugin's last
        ("550.54.15", None, ["--jax=cpu"], ["jax==0.7.2", "the CPU"]),
        ("550.54.15", None, ["--jax=0.7.2"], ["the CPU", "GPU, but jax[cuda12] has no wheels"]),
        ("470.82", None, [], ["the CPU", "driver 470 is too old"]),
        (None, "0x005e", [], ["jax[tpu]==0.7.2", "has a TPU"]),
        (None, "0x0042", [], ["the CPU", "no NVIDIA GPU or TPU"]),  # Google's network card
    ],
)
def test_the_accelerator_is_found(
    driver, pci_device, options, expected, setup, repository, tmp_path
):
    if driver:
        (tmp_path / "bin/nvidia-smi").write_text(f"#!/bin/sh\necho {driver}; echo {driver}")
    if pci_device:
        (device := tmp_path / "pci/0000:00:04.0").mkdir(parents=True)
        (device / "vendor").write_text("0x1ae0\n")
        (device / "device").write_text(f"{pci_device}\n")
    code, output = setup(repository({}), "--dry-run", *options)
    assert code == 0 and all(text in output for text in expected), output


@pytest.fixture(scope="module")
def tensorflow(index):
    for name in ("tensorflow", "tensorflow-cpu"):
        index.publish(f"{name}==2.5.0", "2021-01-01", OLD_PYTHONS)
    index.publish("tensorflow==2.20.0", "2025-08-01", NEW_PYTHONS)
    only_x86 = [tag.rpartition("-")[0] + "-manylinux2014_x86_64.win_amd64" for tag in NEW_PYTHONS]
    index.publish("tensorflow-cpu==2.20.0", "2025-08-01", only_x86)


@pytest.mark.parametrize("platform", ["linux", "linux-arm", "macos", "windows"])
def test_a_plan_for_another_platform(platform, tensorflow, setup, repository):
    folder = repository({"requirements.txt": "tensorflow-cpu\nhelper; sys_platform == 'win32'"})
    code, output = setup(folder, "--dry-run", "--platform", platform)
    assert code == 0 and f"the CPU on {platform}" in output, output
    assert ("tensorflow-cpu any -> tensorflow " in output) == (platform in ("linux-arm", "macos"))
    assert ("helper==1.0" in output) == (platform == "windows")
