"""Folding BatchNorm into the convolution before it, which spares a pass over every feature map."""

import copy
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval


def folded(network: nn.Module, layout: torch.memory_format) -> nn.Module:
    """A copy for prediction only."""
    network = copy.deepcopy(network).eval()
    for parent in [module for module in network.modules() if _runs_in_order(module)]:
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            # timm's subclasses of BatchNorm also hold an activation, so only the plain ones go.
            if isinstance(conv, nn.Conv2d | nn.Conv3d) and type(norm) in _NORMS:
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))  # type: ignore[arg-type]
                setattr(parent, norm_name, nn.Identity())
    return network.to(memory_format=layout)


_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d)


def _runs_in_order(module: nn.Module) -> bool:
    """Whether a layer that is listed right after a convolution is known to get its output."""
    in_timm = type(module).__module__ in ("timm.models.resnet", "timm.models._features")
    return isinstance(module, nn.Sequential) or in_timm
