// The host has no /workspace, so the runner stays in the test's folder.
process.chdir = () => {};
