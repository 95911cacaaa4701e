#include "cli/intake_flags.h"

#define AT(member) offsetof(intake_options, member)
const cli_option cli_intake_options[] = {
    {"dead-letter-topic", "TOPIC", OPTION_TEXT, AT(dead_letters.topic),
     "send unusable records there, with the reason, instead of stopping"},
    {"dead-letter-file", "FILE", OPTION_TEXT, AT(dead_letters.file), "or append them to this file"},
    {"accept-gap", NULL, OPTION_FLAG, AT(accept_gap),
     "go on although records were deleted before they were read"},
    {0},
};
