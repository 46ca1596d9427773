# Polyps in colonoscopy frames (Bernal et al. 2015), as downloaded.
# It is split by video.
_base_ = ['medical.py']

data_root = 'data/cvc-clinicdb'  # move it with --cfg-options data_root=FOLDER

train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
