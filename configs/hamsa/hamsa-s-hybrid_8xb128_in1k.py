_base_ = ['hamsa-s_8xb128_in1k.py']

model = dict(backbone=dict(attention_stages=(2, 3)))
