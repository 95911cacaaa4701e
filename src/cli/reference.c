#include "cli/reference.h"

#include <stdio.h>

#include "cli/cli.h"

/* `path` is how the command is typed, such as "hexshift migrate run". */
typedef void (*command_printer)(const cli_command *command, const char *path);

static void each_command(const cli_command *command, const char *path, command_printer print) {
    print(command, path);
    for (const cli_command *const *sub = command->subcommands; sub && *sub; sub++) {
        char longer[128];
        snprintf(longer, sizeof longer, "%.90s %.30s", path, (*sub)->name);
        each_command(*sub, longer, print);
    }
}

/* A whole paragraph of roff, in which no line may start with a request. */
static void print_roff(const char *text) {
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == '\n') && strchr(".'", *at))
            fputs("\\&", stdout);
        if (*at == '\\' || *at == '-')
            putchar('\\');
        putchar(*at == '\\' ? 'e' : *at);
    }
    putchar('\n');
}

static void print_manual_section(const cli_command *command, const char *path) {
    printf(".SS \"%s %s\"\n", path,
           command->subcommands ? "COMMAND" : (command->usage ? command->usage : ""));
    print_roff(command->summary);
    if (command->about) {
        puts(".PP");
        print_roff(command->about);
    }
    CLI_EACH_OPTION(command) {
        puts(".TP");
        if (option->letter)
            printf("\\fB\\-%c\\fR, ", option->letter);
        char spelling[128];
        snprintf(spelling, sizeof spelling, "--%s %s", option->name,
                 option->value ? option->value : "");
        print_roff(spelling);
        print_roff(option->help);
    }
    puts(".PP\n.EX");
    print_roff(command->example);
    puts(".EE");
}

static void print_manual(const cli_command *root) {
    printf(".TH HEXSHIFT 1 \"\" \"hexshift %s\"\n.SH NAME\nhexshift \\- ", hxs_version());
    print_roff(root->summary);
    puts(".SH COMMANDS");
    each_command(root, root->name, print_manual_section);
}

/* The case of one command, in syntax that the three shells nearly share. */
static void print_words(const cli_command *command) {
    for (const cli_command *const *sub = command->subcommands; sub && *sub; sub++)
        printf("%s ", (*sub)->name);
    CLI_EACH_OPTION(command) {
        printf("--%s ", option->name);
    }
    fputs("--help", stdout);
}

static void print_sh_case(const cli_command *command, const char *path) {
    printf("        '%s'%s) echo '", path, command->subcommands ? "" : "*");
    print_words(command);
    puts("' ;;");
}

static void print_fish_case(const cli_command *command, const char *path) {
    printf("        case '%s'", path);
    if (!command->subcommands)
        printf(" '%s *'", path);
    fputs("\n            printf '%s\\n' ", stdout);
    print_words(command);
    putchar('\n');
}

static void print_sh_words(const cli_command *root) {
    puts("_hexshift_words() {\n    case \"hexshift${1:+ $1}\" in");
    each_command(root, root->name, print_sh_case);
    puts("    esac\n}");
}

int cli_print_reference(const cli_command *root, const char *format) {
    if (strcmp(format, "man") == 0) {
        print_manual(root);
    } else if (strcmp(format, "bash") == 0) {
        print_sh_words(root);
        puts("_hexshift() {\n"
             "    local words=$(_hexshift_words \"${COMP_WORDS[*]:1:COMP_CWORD-1}\")\n"
             "    [[ $words == --* && ${COMP_WORDS[COMP_CWORD]} != -* ]] && return\n"
             "    COMPREPLY=($(compgen -W \"$words\" -- \"${COMP_WORDS[COMP_CWORD]}\"))\n"
             "}\n"
             "complete -o default -F _hexshift hexshift");
    } else if (strcmp(format, "zsh") == 0) {
        puts("#compdef hexshift");
        print_sh_words(root);
        puts("local choices=$(_hexshift_words \"${words[2,CURRENT-1]}\")\n"
             "if [[ $choices == --* && $PREFIX != -* ]]; then _files; "
             "else compadd -- ${=choices}; fi");
    } else if (strcmp(format, "fish") == 0) {
        puts("function __hexshift_words\n"
             "    switch (string join ' ' -- hexshift (commandline -opc)[2..])");
        each_command(root, root->name, print_fish_case);
        puts("    end\nend\ncomplete -c hexshift -a '(__hexshift_words)'");
    } else {
        return cli_usage_error("--reference takes man, bash, zsh or fish");
    }
    return EXIT_DONE;
}
