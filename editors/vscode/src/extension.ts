// Starts spmd's language server, and runs the open file on some ranks.

import * as path from "node:path";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  context.subscriptions.push(
    vscode.commands.registerCommand("spmd.run", () => run(context.workspaceState)),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("spmd.path")) {
        await deactivate();
        await startServer();
      }
    }),
  );
  await startServer();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) {
    await client.dispose();
  }
  client = undefined;
}

function command(): string {
  return vscode.workspace.getConfiguration("spmd").get("path", "spmd");
}

async function startServer(): Promise<void> {
  const server = { command: command(), args: ["lsp"] };
  client = new LanguageClient("spmd", "spmd", server, { documentSelector: [{ language: "spmd" }] });
  try {
    await client.start();
  } catch {
    const settings = "Open Settings";
    const message = `Cannot start \`${server.command} lsp\`. Install spmd, or give its path in the setting spmd.path.`;
    void vscode.window.showErrorMessage(message, settings).then((choice) => {
      if (choice === settings) {
        void vscode.commands.executeCommand("workbench.action.openSettings", "spmd.path");
      }
    });
  }
}

async function run(memory: vscode.Memento): Promise<void> {
  const document = vscode.window.activeTextEditor?.document;
  if (document?.languageId !== "spmd" || document.isUntitled) {
    void vscode.window.showErrorMessage("To run a program, open a .spmd file that has been saved.");
    return;
  }
  const answer = await vscode.window.showInputBox({
    prompt: "How many ranks?",
    value: memory.get("ranks", "4"),
    validateInput: (text) => (/^[1-9][0-9]*$/.test(text.trim()) ? undefined : "Give a whole number, 1 or more."),
  });
  // The modules that the program imports have to be saved as well.
  if (answer === undefined || !(await vscode.workspace.saveAll())) {
    return;
  }
  const ranks = answer.trim();
  await memory.update("ranks", ranks);

  // No shell is involved, and the editor fills in the file's name itself, so nothing in the name is interpreted.
  const execution = new vscode.ProcessExecution(command(), ["run", "-n", ranks, "${file}"], { cwd: "${fileDirname}" });
  const scope = vscode.workspace.getWorkspaceFolder(document.uri) ?? vscode.TaskScope.Workspace;
  const name = `${path.basename(document.fileName)} on ${ranks} ranks`;
  const task = new vscode.Task({ type: "spmd" }, scope, name, "spmd", execution, []);
  task.presentationOptions = { clear: true, focus: true };
  await vscode.tasks.executeTask(task);
}
