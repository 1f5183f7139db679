"""What the speed experiments share: the cases, the contenders and the PyTorch baseline."""
