"""The witnesses, each of which gives an opinion on a bearing or says why it has none."""
