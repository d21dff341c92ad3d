/** Reading of the files and directories that are dropped on the window. */

/**
 * @typedef {object} NamedFile
 * @property {string} name The file name, with its directories if a directory was dropped.
 * @property {File} file The content of the file.
 */

// The files of a dropped directory that are not uploaded. Names are compared in lower case.
const HIDDEN_FILE_PREFIX = ".";
const OFFICE_LOCK_FILE_PREFIX = "~$";
const SYSTEM_FILE_NAMES = ["__macosx", "thumbs.db", "desktop.ini"];
const TABLE_SUFFIXES = [".csv", ".tsv", ".xls", ".xlsx", ".ods"];
const TEXT_SUFFIXES = [".txt", ".md", ".doc", ".docx", ".htm", ".html"];
const METADATA_SUFFIXES = [".json", ".md5"];
const IGNORED_SUFFIXES = [...TABLE_SUFFIXES, ...TEXT_SUFFIXES, ...METADATA_SUFFIXES];

// The same as in corpus/pages/regions/image_references.py.
const REGIONS_SUFFIXES = [".xml", ".alto", ".page", ".pagexml"];
const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;

/**
 * Check whether a child of a dropped directory is a system or metadata file.
 * @param {string} fileName The name without its directories.
 * @returns {boolean} True if it must not be uploaded.
 */
function isIgnoredFile(fileName) {
  const name = fileName.toLowerCase();
  const isHidden = name.startsWith(HIDDEN_FILE_PREFIX) || name.startsWith(OFFICE_LOCK_FILE_PREFIX);
  return isHidden || SYSTEM_FILE_NAMES.includes(name) || IGNORED_SUFFIXES.some((suffix) => name.endsWith(suffix));
}

/**
 * List the children of a dropped directory.
 * @param {FileSystemDirectoryEntry} directory The directory to list.
 * @returns {Promise<FileSystemEntry[]>} Its direct children, in no particular order.
 */
async function readDirectory(directory) {
  const reader = directory.createReader();
  const children = [];
  // Each call of readEntries returns one batch, and an empty batch ends the directory.
  while (true) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return children;
    children.push(...batch);
  }
}

/**
 * Collect the files below a dropped directory recursively, without system and metadata files.
 * @param {FileSystemEntry} entry A file or directory.
 * @returns {Promise<NamedFile[]>} The files, each named by its path from the dropped directory.
 */
async function collectFiles(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ name: entry.fullPath.slice(1), file }];
  }
  const files = [];
  for (const child of await readDirectory(entry)) {
    if (isIgnoredFile(child.name)) continue;
    const childFiles = await collectFiles(child);
    files.push(...childFiles);
  }
  return files;
}

/**
 * Read a dropped file or directory. The item is valid only until the handler of the drop event first awaits.
 * @param {DataTransferItem} item An item of the kind "file".
 * @returns {Promise<NamedFile[]>} The file, or the files below the directory.
 */
export async function readDroppedItem(item) {
  const entry = item.webkitGetAsEntry();
  if (entry?.isDirectory) return collectFiles(entry);
  const file = item.getAsFile();
  return [{ name: file.name, file }];
}

/**
 * Check whether a file may be an ALTO or PAGE file.
 * @param {NamedFile} namedFile Any file.
 * @returns {boolean} True if it has the extension of one.
 */
export function isRegionsFile({ name }) {
  return REGIONS_SUFFIXES.some((suffix) => name.toLowerCase().endsWith(suffix));
}

/**
 * Sort files in natural order, with the regions files first, so that no page is dated without its regions.
 * @param {NamedFile[]} files The files of one drop.
 * @returns {NamedFile[]} A sorted copy.
 */
export function sortForUpload(files) {
  return files.toSorted(
    (first, second) => isRegionsFile(second) - isRegionsFile(first) || compareNames(first.name, second.name),
  );
}
