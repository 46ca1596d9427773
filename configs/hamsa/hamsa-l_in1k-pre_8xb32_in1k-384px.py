# The recipe starts from ImageNet weights. None are published, so it stops unless you pass your own:
#   --cfg-options load_from=FILE

_base_ = ['hamsa-s_in1k-pre_8xb32_in1k-384px.py']

model = dict(backbone=dict(arch='l'), head=dict(in_channels=512))
