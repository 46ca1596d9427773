_base_ = ['hamsa-s_8xb128-token-labeling_in1k.py']

model = dict(backbone=dict(arch='b'), head=dict(in_channels=512))
