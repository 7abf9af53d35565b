"""Faster or remote ways to the losses that `icl.scoring` defines: the token tree, servers and Ray."""
