# Dermoscopy, task 1 of ISIC 2018 (Codella et al. 2018), as downloaded.
# Its official training, validation and test sets are kept.
_base_ = ['medical.py']

data_root = 'data/isic2018'  # move it with --cfg-options data_root=FOLDER

train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
