"""What a model's name stands for: its files, its vocabulary and its identity. Nothing here imports torch."""
