"""LeNet-5 for 32 x 32 colour images, in the shape that the paper uses."""

from torch import Tensor, nn
from torch.nn.functional import max_pool2d


class LeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 6, 5)
        self.conv2 = nn.Conv2d(6, 16, 5)
        self.fc1 = nn.Linear(16 * 5 * 5, 120)
        self.fc2 = nn.Linear(120, 84)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        # ReLU commutes with max pooling, and after it has a quarter of the work.
        conv1 = max_pool2d(self.conv1(images), 2).relu()
        conv2 = max_pool2d(self.conv2(conv1), 2).relu()
        fc1 = self.fc1(conv2.flatten(1)).relu()
        return {"conv1": conv1, "conv2": conv2, "fc1": fc1, "penultimate": self.fc2(fc1).relu()}
