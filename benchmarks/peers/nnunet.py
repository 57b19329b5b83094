"""nnU-Net v2: its own fingerprint, plan, preprocessing, augmentation, trainer and predictor.

On a CPU its planned patch would allow only a few dozen steps, so the patch, the batch and the
depth are cut to suit, and its polynomial schedule is spread over the budget.
"""

import json
import os
from pathlib import Path

import nibabel
import numpy as np
import torch
from common import Task, autocast


def export(task: Task, raw: Path) -> dict:
    """As NIfTI, which holds 2D images as single slices."""

    def save(array: torch.Tensor, path: Path, kind: type) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        nibabel.Nifti1Image(np.atleast_3d(array.numpy().T).astype(kind), np.eye(4)).to_filename(
            path
        )

    for number, (image, mask) in enumerate(zip(task.images, task.masks, strict=True)):
        save(mask[0], raw / f"labelsTr/{number}.nii", np.uint8)
        for channel, plane in enumerate(image):
            save(plane + 1e-3, raw / f"imagesTr/{number}_{channel:04}.nii", np.float32)
    description = {
        "channel_names": {str(channel): "zscore" for channel in range(task.channels)},
        "labels": {str(label) if label else "background": label for label in range(task.classes)},
        "numTraining": len(task.images),
        "file_ending": ".nii",
        "overwrite_image_reader_writer": "NibabelIO",
    }
    (raw / "dataset.json").write_text(json.dumps(description))
    return description


def fit_to_cpu(configuration: dict, task: Task) -> None:
    configuration |= {"patch_size": task.patch, "batch_size": 4 if task.dimensions == 2 else 2}
    network = configuration["architecture"]["arch_kwargs"]
    network["n_stages"] = stages = min(network["n_stages"], 5 if task.dimensions == 2 else 4)
    for key in ("features_per_stage", "kernel_sizes", "strides", "n_conv_per_stage"):
        network[key] = network[key][:stages]
    network["features_per_stage"] = [width // 2 for width in network["features_per_stage"]]
    network["n_conv_per_stage_decoder"] = network["n_conv_per_stage_decoder"][: stages - 1]


def main() -> None:
    task = Task()
    folders = {
        name: task.out / name for name in ("nnUNet_raw", "nnUNet_preprocessed", "nnUNet_results")
    }
    os.environ |= {name: str(path) for name, path in folders.items()} | {"nnUNet_n_proc_DA": "1"}
    from nnunetv2.experiment_planning import plan_and_preprocess_api as api
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

    name, cpu = "2d" if task.dimensions == 2 else "3d_fullres", torch.device("cpu")
    description = export(task, folders["nnUNet_raw"] / "Dataset001_peer")
    api.extract_fingerprints([1], num_processes=1)
    api.plan_experiments([1])
    api.preprocess([1], configurations=[name], num_processes=[1])
    plans = json.loads(
        (folders["nnUNet_preprocessed"] / "Dataset001_peer/nnUNetPlans.json").read_text()
    )
    fit_to_cpu(plans["configurations"][name], task)
    os.environ |= {"nnUNet_n_proc_DA": "0"}  # A worker would only compete for the same core.
    trainer = nnUNetTrainer(plans | {"continue_training": False}, name, "all", description, cpu)
    trainer.on_train_start()
    trainer.network.train().to(memory_format=task.layout)
    trainer.network.forward = autocast()(trainer.network.forward)
    trainer.network.register_forward_hook(
        lambda _, __, maps: (
            [one.float() for one in maps] if isinstance(maps, list) else maps.float()
        )
    )
    for progress in task.schedule():
        trainer.optimizer.param_groups[0]["lr"] = trainer.initial_lr * (1 - progress) ** 0.9
        trainer.train_step(next(trainer.dataloader_train))
    trainer.set_deep_supervision_enabled(False)
    predictor = nnUNetPredictor(device=cpu, perform_everything_on_device=False, allow_tqdm=False)
    predictor.manual_initialization(
        trainer.network, trainer.plans_manager, trainer.configuration_manager,
        [trainer.network.state_dict()], description, "nnUNetTrainer",
        trainer.inference_allowed_mirroring_axes,
    )  # fmt: skip

    def probabilities(image: torch.Tensor) -> torch.Tensor:
        volume = (image + 1e-3).reshape(len(image), -1, *image.shape[-2:]).numpy()
        spacing = {"spacing": [1.0, 1.0, 1.0]}
        maps = predictor.predict_single_npy_array(volume, spacing, None, None, True)[1]
        return torch.from_numpy(maps).reshape(-1, *image.shape[1:])

    task.finish(probabilities)


if __name__ == "__main__":
    main()
