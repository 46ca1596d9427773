# What the ADE20K and COCO runs share.
custom_imports = dict(imports=['mm_ssm.engine'])
runner_type = 'SafeRunner'
randomness = dict(seed=0)

env_cfg = dict(mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0), dist_cfg=dict(backend='nccl'))
# Two images a GPU are too few for the backbones' BatchNorm, so a distributed run pools its statistics.
sync_bn = 'torch'
auto_scale_lr = dict(enable=False, base_batch_size=16)

val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
