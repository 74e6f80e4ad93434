/* What the trusted application and its client agree on. */
#ifndef SEALER_H
#define SEALER_H

#define SEALER_UUID                                        \
    {                                                      \
        0x3f1c9a52, 0x7d04, 0x4b6e,                        \
        {                                                  \
            0x9c, 0x31, 0x58, 0xe2, 0xa7, 0x0d, 0x64, 0xbf \
        }                                                  \
    }

/* Each takes a value, in and out: `a` is the state, and `b` says how many rounds or words. */
enum sealer_command {
    SEALER_SEAL,
    SEALER_DIGEST,
};

#endif
