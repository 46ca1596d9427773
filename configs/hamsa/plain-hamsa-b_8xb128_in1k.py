_base_ = ['hamsa-s_8xb128_in1k.py']

model = dict(backbone=dict(type='PlainHAMSA', arch='b'), head=dict(in_channels=512))
