BINARY = 3f1c9a52-7d04-4b6e-9c31-58e2a70d64bf
CFG_WERROR = y

include $(TA_DEV_KIT_DIR)/mk/ta_dev_kit.mk
