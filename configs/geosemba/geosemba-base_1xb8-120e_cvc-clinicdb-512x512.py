# The paper's recipe on CVC-ClinicDB, for a GPU.
_base_ = [
    '../_base_/models/geosemba.py',
    '../_base_/datasets/cvc_clinicdb.py',
    '../_base_/schedules/geosemba_120e.py',
    '../_base_/seg_runtime.py',
]

model = dict(backbone=dict(drop_path_rate=0.2), decode_head=dict(drop_path_rate=0.2))
