"""A backbone's folder, with a tiny network of random weights."""

import torch
import transformers


def save_backbone(folder, seed):
    torch.manual_seed(seed)
    config = transformers.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1])
    transformers.ConvNextModel(config).save_pretrained(folder)
    transformers.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(folder)
