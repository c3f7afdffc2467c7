package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
)

// A secret is the unparsed text of a variable or a file. The zero value is one that was not given.
type secret struct {
	origin // the variable's name or the file's path
	text   string
	isFile bool
}

// AdminToken returns the token in WARMGATE_ADMIN_TOKEN or in the file that
// WARMGATE_ADMIN_TOKEN_FILE names, or "" if neither is set.
func AdminToken(environ []string) (string, error) {
	env := newEnvironment(environ)
	fileKey := fileSetting(adminTokenVariable)
	b := builder{adminTokenFile: env[variable(fileKey)], origins: map[string]origin{fileKey: origin(variable(fileKey))}}
	s, err := b.secret(adminTokenVariable, &b.adminTokenFile, env, nil)
	if err != nil {
		return "", err
	}
	return s.token()
}

func (b *builder) readSecrets(env environment, flags layer) error {
	apiKeys, err := b.secret(apiKeysVariable, &b.apiKeysFile, env, flags)
	if err != nil {
		return err
	}
	if b.APIKeys, err = apiKeys.keys(); err != nil {
		return err
	}
	if b.ClusterListen != "" {
		clusterKeys, err := b.secret(clusterKeyVariable, &b.clusterKeyFile, env, flags)
		if err != nil {
			return err
		}
		if b.ClusterKeys, err = clusterKeys.clusterKeys(); err != nil {
			return err
		}
	}
	for _, single := range []struct {
		variable    string
		path, value *string
	}{
		{backendKeyVariable, &b.backendKeyFile, &b.BackendKey},
		{handoffKeyVariable, &b.handoffKeyFile, &b.HandoffKey},
		{adminTokenVariable, &b.adminTokenFile, &b.AdminToken},
	} {
		s, err := b.secret(single.variable, single.path, env, flags)
		if err != nil {
			return err
		}
		if *single.value, err = s.token(); err != nil {
			return err
		}
	}
	return nil
}

// secret reads the named variable or the file at path. As for any setting, the variable beats a
// path from YAML and yields to a path from a flag.
func (b *builder) secret(name string, path *string, env environment, flags layer) (secret, error) {
	fileKey := fileSetting(name)
	if env[name] != "" && flags[fileKey] == nil {
		if env[variable(fileKey)] != "" {
			return secret{}, fmt.Errorf("both %s and %s are set; unset one", name, variable(fileKey))
		}
		*path = "" // The file is overridden, so it need not exist and is not watched.
		return secret{origin: origin(name), text: env[name]}, nil
	}
	if *path == "" {
		return secret{}, nil
	}
	text, err := human.ReadText(*path)
	if err != nil {
		return secret{}, b.origins[fileKey].wrap(err)
	}
	return secret{origin: origin(*path), text: text, isFile: true}, nil
}

// fileSetting returns backend-key-file for WARMGATE_BACKEND_KEY.
func fileSetting(secretVariable string) string {
	name := strings.TrimPrefix(secretVariable, "WARMGATE_")
	return strings.ToLower(strings.ReplaceAll(name, "_", "-")) + "-file"
}

// token reads the secret as a single key.
func (s secret) token() (string, error) {
	if s.origin == "" {
		return "", nil
	}
	token := strings.TrimSpace(s.text)
	if err := checkSecret(token); err != nil {
		return "", s.wrap(err)
	}
	return token, nil
}

func checkSecret(text string) error {
	switch {
	case text == "":
		return errors.New("the secret is empty")
	case !isToken(text):
		return errors.New("a secret must be one line of printable ASCII with no spaces")
	case strings.Trim(text, `"'`) != text:
		return errors.New("remove the quotes around the secret")
	}
	return nil
}
