"""MONAI's residual U-Net, from scratch."""

from common import Task
from monai.networks.nets import UNet

task = Task()
widths = (16, 32, 64, 128, 256) if task.dimensions == 2 else (16, 32, 64, 128)
network = UNet(
    task.dimensions, task.channels, task.classes, widths, [2] * (len(widths) - 1),
    num_res_units=2, norm="batch",
)  # fmt: skip
task.fit(network, rate=5e-3, count=4 if task.dimensions == 2 else 2)
