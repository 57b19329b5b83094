"""segmentation_models.pytorch's U-Net on an ImageNet ResNet-18."""

from common import Task
from segmentation_models_pytorch import Unet

task = Task()
network = Unet("tu-resnet18", encoder_weights=True, in_channels=task.channels, classes=task.classes)
task.fit(network, rate=1e-3, count=4)
