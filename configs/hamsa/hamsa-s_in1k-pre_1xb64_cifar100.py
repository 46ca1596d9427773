# The recipe starts from ImageNet weights. None are published, so it stops unless you pass your own:
#   --cfg-options load_from=FILE

_base_ = ['../_base_/cls_transfer.py']

model = dict(head=dict(num_classes=100))
data_root = 'data/cifar100'
train_dataloader = dict(dataset=dict(type='CIFAR100Images', data_root=data_root))
val_dataloader = test_dataloader = dict(dataset=dict(type='CIFAR100Images', data_root=data_root))
